"""Where a layer's files wait for the compressor: in memory up to a limit, and then on the disk."""

import shutil
import tempfile
from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path
from typing import IO

from rayflake_core.layers.sources import target_of
from rayflake_core.layers.tar import Entry, folders_above
from rayflake_core.trees import make_room

_PIECE = 2**20
_LARGEST_IN_MEMORY, _MEMORY = 2**17, 2**25


class Spill:
    """Files are numbered: no name decides where anything is written, and a disk that ignores case loses none."""

    def __init__(self, scratch: Path) -> None:
        self._folder, self._numbers, self._room = Path(tempfile.mkdtemp(dir=scratch)), count(), _MEMORY

    def __enter__(self) -> "Spill":
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def new_path(self) -> Path:
        return self._folder / str(next(self._numbers))

    def keep(self, chunks: Iterable[bytes]) -> Path | bytes:
        start, rest = b"", iter(chunks)
        for chunk in rest:
            if len(start := start + chunk) > min(_LARGEST_IN_MEMORY, self._room):
                with (path := self.new_path()).open("wb") as file:
                    file.write(start)
                    file.writelines(rest)
                return path
        self._room -= len(start)
        return start

    def file(self, content: IO[bytes]) -> Path | bytes:
        return self.keep(chunks_of(content))

    def link(self, target: str) -> Path:
        (path := self.new_path()).symlink_to(target)
        return path


def chunks_of(content: IO[bytes]) -> Iterable[bytes]:
    return iter(lambda: content.read(_PIECE), b"")


def write_tree(entries: Mapping[str, Entry], root: Path) -> None:
    """For a program that needs the files under their names. No link is written through."""
    folders = folders_above(entries)
    for name, (source, mode, _) in entries.items():
        if source is None or name in folders:
            continue
        file = make_room(root / name.lstrip("/"))
        if (target := target_of(source)) is not None:
            file.symlink_to(target)
            continue
        if isinstance(source, bytes):
            file.write_bytes(source)
        else:
            shutil.copyfile(source, file)
        file.chmod(mode)
