"""The zips that a running cluster gets, cut from the image's own layers, so that they hold just what it does."""

import hashlib
import io
import posixpath
import zipfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

from rayflake.image.assembly import fetch_lacking
from rayflake.image.build import Image
from rayflake.image.parts import Base
from rayflake.model.reading import digest_of
from rayflake.registry.image import Layout, path_of
from rayflake.submit.makeup import Wheel
from rayflake_node.generated_modules import WORKSPACE


class File(NamedTuple):
    content: bytes
    mode: int = 0o644


Files = dict[str, File]


@dataclass(frozen=True)
class Parcel:
    # For people.
    title: str
    # It follows from the content, so that a cluster that has it need not get it again.
    name: str
    files: Callable[[], Files]

    def zipped(self) -> bytes:
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for name, (content, mode) in self.files().items():
                member = zipfile.ZipInfo(name)
                member.external_attr = (0o100000 | mode) << 16
                archive.writestr(member, content, zipfile.ZIP_DEFLATED, compresslevel=1)
        return buffer.getvalue()


def parcel_of(title: str, files: Files) -> Parcel:
    digest = digest_of([(name, hashlib.sha256(content).hexdigest(), mode) for name, (content, mode) in files.items()])
    return Parcel(title, f"rayflake_{digest[:32]}", lambda: files)


@dataclass
class Code:
    """The code layer."""

    workspace: Files = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)
    # What its packages have below /usr.
    installed: Files = field(default_factory=dict)
    # The folders that it is imported from.
    roots: list[str] = field(default_factory=list)


class Cutter:
    def __init__(self, image: Image) -> None:
        self._image, self._layout = image, Layout(image.name, image.oci)

    def _members(self, layer_name: str, wanted: Callable[[str], bool]) -> Iterable[tuple[str, File | str]]:
        """A link comes as its target."""
        for layer in (layer for layer in self._layout.layers if layer.name == layer_name):
            for member, stream in self._layout.members(layer):
                if not member.isdir() and wanted(path := path_of(member.name)):
                    yield path, File(stream.read(), member.mode) if stream else member.linkname

    @cached_property
    def code(self) -> Code:
        code = Code(links=dict(self._written_by_steps()))
        for path, entry in self._members("code", lambda path: True):
            name = posixpath.relpath(path, WORKSPACE)
            code.links.pop(name, None)
            if isinstance(entry, str):
                code.links[name] = entry
            elif path.startswith(f"{WORKSPACE}/"):
                code.workspace[name] = entry
            elif path.endswith("/workspace.pth"):
                lines = entry.content.decode(errors="surrogateescape").splitlines()
                code.roots = [posixpath.relpath(line, WORKSPACE) for line in lines if line.startswith(WORKSPACE)]
            else:
                code.installed[path.removeprefix("/usr/")] = entry
        return code

    def _written_by_steps(self) -> Iterable[tuple[str, str]]:
        """The cluster's image has the same. The second slash keeps the link from being led into the shipped code."""
        listed = (
            part.document("workspace.json") for part in self._image.base.parts if "workspace.json" in part.records
        )
        return ((name, f"/{WORKSPACE}/{name}") for names in listed for name in names)

    def wheels(self, wheels: Mapping[str, Wheel]) -> list[Parcel]:
        return [
            Parcel(f"{name} {wheel.version}", f"rayflake_{wheel.digest}", partial(self._files_of, name, wheel))
            for name, wheel in wheels.items()
        ]

    def _files_of(self, name: str, wheel: Wheel) -> Files:
        """Without bytecode, which names the files' places in the image."""
        part = next(part for part in self._image.base.parts if part.name == f"layer-{wheel.layer}")
        fetch_lacking(self._image.oci, Base("", [part]))
        folders = part.document("summary.json")["files"].get(f"pypi:{name}", {})
        paths = {f"{folder}/{file}" for folder, files in folders.items() for file in files}
        members = self._members(wheel.layer, paths.__contains__)
        return {path.removeprefix("/usr/"): entry for path, entry in members if isinstance(entry, File)}
