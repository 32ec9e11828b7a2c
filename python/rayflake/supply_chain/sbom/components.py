"""From an image's inventory and its installed wheels to the facts that both SBOM formats state."""

import json
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from email.message import Message
from typing import Any
from urllib.parse import quote, urlencode

from rayflake.supply_chain.sbom.cpes import cpes_for
from rayflake.supply_chain.sbom.licenses import declared_by_wheel
from rayflake_core.names import normalize_name


@dataclass(frozen=True)
class Component:
    name: str
    version: str
    purl: str
    license: str | None = None
    cpes: tuple[str, ...] = ()
    # These three describe the locked artifact: for a package built from source, the source.
    file: str | None = None
    sha256: str | None = None
    url: str | None = None
    built_from_source: bool = False
    # Other projects' packages inside this one, such as Ray's own copy of aiohttp. No lock names them.
    bundles: tuple["Component", ...] = ()


@dataclass(frozen=True)
class Bill:
    name: str
    components: tuple[Component, ...]

    @property
    def urn(self) -> str:
        """Both formats want a unique name for the document. One made from its content keeps it reproducible."""
        return uuid.uuid5(uuid.NAMESPACE_URL, json.dumps(asdict(self))).urn


def bill_for(inventory: Mapping[str, Any], wheels: Mapping[str, Mapping[str, Any]]) -> Bill:
    """`wheels` gives what each wheel declares, as its layer has recorded it."""
    # What a step installed is known by its path. Two of its environments may have one release.
    found = (_locked(each, wheels.get(each.get("path", each["name"]))) for each in inventory["packages"])
    components = {each.purl: each for each in found}
    return Bill(f"{inventory['name']}-{inventory['image']}", tuple(components[purl] for purl in sorted(components)))


def _locked(package: Mapping[str, Any], wheel: Mapping[str, Any] | None) -> Component:
    kind, name, version = package["type"], package["name"], package["version"]
    declared = package.get("license")
    bundles: dict[str, Component] = {}
    if kind == "pypi":
        purl = _wheel_purl(name, version)
        if wheel is not None:
            declared = declared_by_wheel(_as_metadata(wheel["own"])) if wheel["own"] else None
            bundles = {bundle.purl: bundle for bundle in _bundled_in(wheel)}
    elif kind == "conda":
        qualifiers = urlencode({"build": package["build"], "subdir": package["subdir"]})
        purl = f"{_purl('conda', name, version)}?{qualifiers}"
    else:
        purl = _purl("generic", name, version)
    return Component(
        name=name,
        version=version,
        purl=purl,
        license=declared,
        cpes=cpes_for(kind, name, version),
        file=package.get("file"),
        sha256=package.get("sha256"),
        url=package.get("url"),
        built_from_source=package.get("builtFromSource", False),
        bundles=tuple(bundles[key] for key in sorted(bundles)),
    )


def _bundled_in(wheel: Mapping[str, Any]) -> Iterator[Component]:
    for metadata in map(_as_metadata, wheel["bundled"]):
        if (name := metadata["Name"]) and (version := metadata["Version"]):
            yield Component(name, version, _wheel_purl(name, version), declared_by_wheel(metadata))
    for group, artifact, version in wheel["maven"]:
        yield Component(artifact, version, _purl("maven", f"{group}/{artifact}", version))


def _as_metadata(fields: list[tuple[str, str]]) -> Message:
    metadata = Message()
    for key, value in fields:
        metadata[key] = value
    return metadata


def _wheel_purl(name: str, version: str) -> str:
    return _purl("pypi", normalize_name(name), version)


def _purl(kind: str, name: str, version: str) -> str:
    return f"pkg:{kind}/{quote(name)}" + (f"@{quote(version, safe='')}" if version else "")
