"""The packages that an SBOM lists, and the names by which a scanner can look each one up."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rayflake.documents import BadDocument, check_shape, read_json
from rayflake.supply_chain.sbom.cyclonedx import FURTHER_CPE
from rayflake_core.errors import UserError

_EXTERNAL_REFERENCE = {"referenceType": str, "referenceLocator": str}
_SPDX = {"packages": [{"name": str, "versionInfo?": str, "externalRefs?": [_EXTERNAL_REFERENCE]}]}
_PROPERTY = {"name": str, "value?": str}
_CYCLONEDX = {"components": [{"name": str, "version?": str, "purl?": str, "cpe?": str, "properties?": [_PROPERTY]}]}


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    purl: str
    cpes: tuple[str, ...]

    @property
    def is_found_by_name(self) -> bool:
        """Advisories name the packages of these two ecosystems. All others need a CPE."""
        return self.purl.startswith(("pkg:pypi/", "pkg:maven/")) and bool(self.version)


def read_packages(sbom: Path) -> list[Package]:
    advice = "Give a project's folder, or the result of `nix build .#IMAGE.sbom`."
    try:
        document = read_json(sbom.read_bytes(), {})
        packages = list(_in_spdx(document) if "spdxVersion" in document else _in_cyclonedx(document))
    except BadDocument as error:
        raise UserError(f"{sbom} is not an SBOM in SPDX or CycloneDX JSON: {error}. {advice}") from error
    for package in packages:
        # They go on grype's command line.
        if not all(cpe.isprintable() for cpe in package.cpes):
            raise UserError(f"{sbom}: a CPE of {package.name!r} is not printable text. {advice}")
    if not any(package.is_found_by_name or package.cpes for package in packages):
        raise UserError(f"{sbom} lists no package that can be looked up, so a scan would prove nothing. {advice}")
    return packages


def _in_spdx(document: Mapping[str, Any]) -> Iterator[Package]:
    check_shape(document, _SPDX)
    for package in document["packages"]:
        if package.get("primaryPackagePurpose") != "CONTAINER":
            external = package.get("externalRefs") or []
            references = [(each["referenceType"], each["referenceLocator"]) for each in external]
            cpes = tuple(locator for kind, locator in references if kind == "cpe23Type")
            yield Package(package["name"], package.get("versionInfo") or "", dict(references).get("purl", ""), cpes)


def _in_cyclonedx(document: Mapping[str, Any]) -> Iterator[Package]:
    check_shape(document, _CYCLONEDX)
    for component in document["components"]:
        further = [each.get("value") for each in component.get("properties") or [] if each["name"] == FURTHER_CPE]
        cpes = tuple(filter(None, [component.get("cpe"), *further]))
        yield Package(component["name"], component.get("version") or "", component.get("purl") or "", cpes)
