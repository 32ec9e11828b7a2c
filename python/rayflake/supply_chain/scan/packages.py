"""The packages that an SBOM lists, and the names by which a scanner can look each one up."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from msgspec import Raw, Struct

from rayflake.documents import BadDocument, decode
from rayflake.model.package import PUBLIC
from rayflake.model.plan import Plan
from rayflake.supply_chain.sbom.cyclonedx import FURTHER_CPE
from rayflake_core.errors import UserError
from rayflake_core.names import normalize_name


class _ExternalReference(Struct, rename="camel"):
    reference_type: str
    reference_locator: str


class _SpdxPackage(Struct, rename="camel"):
    name: str
    version_info: str | None = None
    primary_package_purpose: str | None = None
    external_refs: list[_ExternalReference] | None = None


class _Spdx(Struct):
    packages: list[_SpdxPackage]


class _Property(Struct):
    name: str
    value: str | None = None


class _Component(Struct):
    name: str
    version: str | None = None
    purl: str | None = None
    cpe: str | None = None
    properties: list[_Property] | None = None


class _CycloneDx(Struct):
    components: list[_Component]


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
        content = sbom.read_bytes()
        is_spdx = "spdxVersion" in decode(content, dict[str, Raw])
        packages = list(_in_spdx(content) if is_spdx else _in_cyclonedx(content))
    except BadDocument as error:
        raise UserError(f"{sbom} is not an SBOM in SPDX or CycloneDX JSON: {error}. {advice}") from error
    for package in packages:
        # They go on grype's command line.
        if not all(cpe.isprintable() for cpe in package.cpes):
            raise UserError(f"{sbom}: a CPE of {package.name!r} is not printable text. {advice}")
    if not any(package.is_found_by_name or package.cpes for package in packages):
        raise UserError(f"{sbom} lists no package that can be looked up, so a scan would prove nothing. {advice}")
    return packages


def not_from_the_public_index(packages: list[Package], plan: Plan) -> list[Package]:
    """An advisory is about the public package of a name, which may be another one, or none."""
    names = {each.name for each in plan.packages if each.origin != PUBLIC} | {own.name for own in plan.own}
    wheels = (each for each in packages if each.is_found_by_name and each.purl.startswith("pkg:pypi/"))
    return [each for each in wheels if normalize_name(each.name) in names]


def _in_spdx(content: bytes) -> Iterator[Package]:
    for package in decode(content, _Spdx).packages:
        if package.primary_package_purpose != "CONTAINER":
            references = [(each.reference_type, each.reference_locator) for each in package.external_refs or []]
            cpes = tuple(locator for kind, locator in references if kind == "cpe23Type")
            yield Package(package.name, package.version_info or "", dict(references).get("purl", ""), cpes)


def _in_cyclonedx(content: bytes) -> Iterator[Package]:
    for component in decode(content, _CycloneDx).components:
        further = [each.value for each in component.properties or [] if each.name == FURTHER_CPE]
        cpes = tuple(filter(None, [component.cpe, *further]))
        yield Package(component.name, component.version or "", component.purl or "", cpes)
