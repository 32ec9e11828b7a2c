"""The zips that a running cluster gets, cut from the image's own layers, so that they hold just what it does."""

import io
import json
import tarfile
import zipfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import IO, NamedTuple

from rayflake.image.assembly import fetch_lacking
from rayflake.image.build import Image
from rayflake.image.parts import Base, Part
from rayflake.model.reading import digest_of
from rayflake.registry.image import Layout, path_of
from rayflake.submit.makeup import Wheel
from rayflake.submit.on_node.rayflake_job.copies import FROM_BASE, LAYER

# It tells the image's `uv` which extras and groups the packages are those of.
_CHOICES = "usr/share/rayflake/choices.json"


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


class Cutter:
    def __init__(self, image: Image) -> None:
        self._image, self._layout = image, Layout(image.name, image.oci)

    def _members(self, layer_name: str) -> Iterable[tuple[tarfile.TarInfo, IO[bytes] | None]]:
        for layer in (layer for layer in self._layout.layers if layer.name == layer_name):
            yield from self._layout.members(layer)

    @cached_property
    def _from_base(self) -> list[str]:
        """What steps and the `files` setting put into /workspace. The cluster's image has the same."""
        names: set[str] = set()
        for part in self._image.base.parts:
            if "workspace.json" in part.records:
                names.update(f"workspace/{name}" for name in part.document("workspace.json"))
            elif part.name == "layer-files":
                owned = (
                    each for folders in part.document("summary.json")["files"].values() for each in folders.items()
                )
                names.update(f"{folder[1:]}/{name}" for folder, files in owned for name in files)
        return sorted(name for name in names if name.startswith("workspace/"))

    def has_in_workspace(self, name: str) -> bool:
        return f"workspace/{name}" in (*self._from_base, *(member.name for member, _ in self._members("code")))

    def code(self, *, with_wheels: bool) -> Parcel:
        names = ("code", "inventory") if with_wheels else ("code",)
        digest = digest_of([[layer.diff_id for layer in self._layout.layers if layer.name in names], self._from_base])
        return Parcel("the code", f"rayflake_{digest[:32]}", partial(self._files_of_code, with_wheels))

    def _files_of_code(self, with_wheels: bool) -> Files:
        """As a tar, since Ray takes from a zip neither links nor every name."""
        with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as layer:
            for member, stream in self._members("code"):
                layer.addfile(member, stream)
            if with_wheels:
                self._fetch("inventory")
                for member, stream in self._members("inventory"):
                    if member.name == _CHOICES:
                        layer.addfile(member, stream)
        return {LAYER: File(buffer.getvalue()), FROM_BASE: File(json.dumps(self._from_base).encode())}

    def _fetch(self, layer_name: str) -> Part:
        part = next(part for part in self._image.base.parts if part.name == f"layer-{layer_name}")
        fetch_lacking(self._image.oci, Base("", [part]))
        return part

    def wheels(self, wheels: Mapping[str, Wheel]) -> list[Parcel]:
        return [
            Parcel(f"{name} {wheel.version}", f"rayflake_{wheel.digest}", partial(self._files_of, name, wheel))
            for name, wheel in wheels.items()
        ]

    def _files_of(self, name: str, wheel: Wheel) -> Files:
        """Without bytecode, which names the files' places in the image."""
        folders = self._fetch(wheel.layer).document("summary.json")["files"].get(f"pypi:{name}", {})
        paths = {f"{folder}/{file}" for folder, files in folders.items() for file in files}
        return {
            path.removeprefix("/usr/"): File(stream.read(), member.mode)
            for member, stream in self._members(wheel.layer)
            if stream and (path := path_of(member.name)) in paths
        }
