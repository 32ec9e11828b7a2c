"""The files of a job's image, whether it was just built or is in a registry."""

import tarfile
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import IO

from rayflake.registry.image import MAKEUP, Image, Layer, path_of
from rayflake_core.errors import UserError


class ImageFiles:
    def __init__(self, source: Image) -> None:
        self._source, self.digest, self.layers = source, source.digest, source.layers

    def _fetch(self, layers: Collection[Layer]) -> None:
        self._source.fetch(layers)

    def members(self, layer_name: str) -> Iterator[tuple[tarfile.TarInfo, IO[bytes] | None]]:
        self._fetch(layers := [layer for layer in self.layers if layer.name == layer_name])
        with self._source.reading(f"the layer {layer_name}"):
            for layer in layers:
                yield from self._source.members(layer)

    def contents(self) -> bytes:
        """The list of all that lies below the code."""
        for member, stream in self.members("inventory"):
            if stream and path_of(member.name) == MAKEUP:
                return stream.read()
        raise UserError(
            f"rayflake did not build {self._source.reference}, so nothing tells how it differs from the cluster's "
            "image. Pass --cluster '' to give the job a cluster of its own."
        )

    @cached_property
    def workspace_below_the_code(self) -> list[str]:
        """What steps and the `files` setting put into /workspace."""
        writers = (each.name for each in self.layers if each.name == "files" or each.name.startswith("step-"))
        names = {path_of(member.name)[1:] for name in writers for member, _ in self.members(name) if not member.isdir()}
        return sorted(name for name in names if name.startswith("workspace/") and "/.wh." not in name)

    def has_in_workspace(self, name: str) -> bool:
        in_code = (member.name for member, _ in self.members("code"))
        return f"workspace/{name}" in (*self.workspace_below_the_code, *in_code)
