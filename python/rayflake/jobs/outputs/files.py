"""Copying a job's files to a folder of this machine, wherever they come from."""

import errno
import os
import secrets
import shutil
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import BinaryIO, NamedTuple, Protocol

from rayflake.jobs.console import say
from rayflake.registry.progress import progress
from rayflake_core.errors import UserError
from rayflake_node.in_job.resume import NOTES


class File(NamedTuple):
    # Its path below the output folder.
    name: str
    size: int
    modified_ns: int
    # What its source needs to find it.
    origin: tuple[str, ...] = ()


# Opens a file's copy. It also gives a function that is told how many more bytes have come.
Receive = Callable[[File], AbstractContextManager[tuple[BinaryIO, Callable[[int], None]]]]


class Source(Protocol):
    def files(self) -> list[File]: ...

    def send(self, files: Sequence[File], receive: Receive) -> None:
        """One that has been deleted since it was listed is left out."""


class Folder:
    def __init__(self, path: Path) -> None:
        self._path = path

    def files(self) -> list[File]:
        found = ((path, path.stat()) for path in sorted(self._path.rglob("*")) if path.is_file())
        return [File(str(path.relative_to(self._path)), each.st_size, each.st_mtime_ns) for path, each in found]

    def send(self, files: Sequence[File], receive: Receive) -> None:
        for file in files:
            with (self._path / file.name).open("rb") as original, receive(file) as (copy, count):
                while chunk := original.read(2**20):
                    count(copy.write(chunk))


def results_in(source: Source) -> list[File]:
    """Without what only Ray and rayflake read, and without a name that would lead out of the folder."""
    files = []
    for file in source.files():
        parts = PurePosixPath(file.name).parts
        if not parts or parts[0].startswith("/") or ".." in parts or "\0" in file.name:
            say(f"warning: {file.name!r} is left out, since no file below a folder can have that name.")
        elif parts[0] != NOTES and parts[-1] != ".validate_storage_marker":
            files.append(file)
    return files


def in_words(files: Sequence[File]) -> str:
    size = sum(file.size for file in files)
    unit, name = (1e9, "GB") if size >= 1e9 else (1e6, "MB") if size >= 1e6 else (1e3, "kB")
    return f"{len(files):,} file{'s' * (len(files) != 1)}, {size / unit:,.1f} {name}"


def _is_there(file: File, folder: Path) -> bool:
    with suppress(OSError):
        found = (folder / file.name).stat()
        return (found.st_size, found.st_mtime_ns) == (file.size, file.modified_ns)
    return False


def copy_files(source: Source, files: Sequence[File], folder: Path, doing: str) -> None:
    """Each file comes whole or not at all, and one that an earlier copy brought stays."""
    lacking = [file for file in files if not _is_there(file, folder)]
    size = sum(file.size for file in lacking)
    folder.mkdir(parents=True, exist_ok=True)
    if size > (free := shutil.disk_usage(folder).free):
        raise UserError(f"{folder} has room for {free / 1e9:,.1f} GB, which is too little for {in_words(lacking)}.")
    with progress(doing, size) as new_meter:
        meter, moved, counting = new_meter(), 0, threading.Lock()

        def count(more: int) -> None:
            nonlocal moved
            with counting:
                meter(moved := moved + more)

        @contextmanager
        def receive(file: File) -> Iterator[tuple[BinaryIO, Callable[[int], None]]]:
            target = folder / file.name
            if target.is_dir():
                raise IsADirectoryError(errno.EISDIR, "a folder is in the place of the job's file", str(target))
            target.parent.mkdir(parents=True, exist_ok=True)
            partial = target.with_name(f".{secrets.token_hex(4)}.partial")
            try:
                with partial.open("wb") as stream:
                    yield stream, count
                os.utime(partial, ns=(file.modified_ns, file.modified_ns))
                partial.replace(target)
            finally:
                partial.unlink(missing_ok=True)

        source.send(lacking, receive)
