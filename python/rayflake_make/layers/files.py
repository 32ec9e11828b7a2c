"""The layer with the downloads of the `files` setting."""

from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from rayflake_core.errors import BuildError
from rayflake_core.layers.tar import Entry, folders_above
from rayflake_make.archives import Archive, unpacked_entries
from rayflake_make.contents import Contents
from rayflake_make.recipe import Recipe, Supplies
from rayflake_make.spill import Spill


class File(Struct, frozen=True):
    path: str
    sha256: str
    executable: bool


class FilesLayer(Recipe, frozen=True, kw_only=True):
    files: tuple[File, ...]
    archives: tuple[Archive, ...]
    # Of the system that every image has: each link's target, and all that is no folder.
    links: Mapping[str, str]
    own_files: tuple[str, ...]

    @property
    def needs(self) -> list[str]:
        return [f"file:{each.sha256}" for each in self.files] + [f"file:{each.sha256}" for each in self.archives]

    def make(self, supplies: Supplies, out: Path) -> None:
        contents, spill = Contents(), Spill(supplies.scratch)
        downloads = dict(zip(self.needs, supplies.paths(self.needs), strict=True))
        for archive in self.archives:
            entries = unpacked_entries(archive, downloads[f"file:{archive.sha256}"], self.links, spill)
            for path in sorted(entries.keys() & self.own_files):
                raise BuildError(
                    f"files: the archive for {archive.target} holds {path}, which every image has of its own. "
                    "Unpack it into another folder, and have a step copy what is needed."
                )
            contents.add(entries, f"files:{archive.target}")
        for path, sha256, executable in ((each.path, each.sha256, each.executable) for each in self.files):
            contents.add({path: Entry(downloads[f"file:{sha256}"], 0o755 if executable else 0o644)}, "rayflake")
        for folder in sorted(folders_above(contents.entries) & contents.entries.keys()):
            raise BuildError(f"files: {folder} would be both a folder and a file or link. Unpack into another folder.")
        contents.write(self, out)
