"""Putting the code layer on the shared disk, in pieces that are named by their content.

An edit writes one piece, and changes none that a queued job will read. A file for each of the project's would be slow
on Lustre and NFS.
"""

import gzip
import hashlib
import re
import secrets
import shutil
import tarfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

# A piece ends by a file's name or size alone, so one more file moves no other piece's bounds.
_FILES_IN_A_PIECE, _LARGE_FILE = 32, 2**16


class _Pieces:
    def __init__(self, store: Path, buffer: IO[bytes]) -> None:
        self._store, self._buffer, self._known = store, buffer, {each.name for each in store.iterdir()}
        self.names: list[str] = []

    def add(self, member: tarfile.TarInfo, content: IO[bytes] | None) -> None:
        if is_large := member.size >= _LARGE_FILE:
            self.cut()
        self._buffer.write(member.tobuf())
        if content:
            shutil.copyfileobj(content, self._buffer)
            self._buffer.write(bytes(-member.size % tarfile.BLOCKSIZE))
        if is_large or zlib.crc32(member.name.encode(errors="surrogateescape")) % _FILES_IN_A_PIECE == 0:
            self.cut()

    def cut(self) -> None:
        if not self._buffer.tell():
            return
        self._buffer.write(bytes(2 * tarfile.BLOCKSIZE))
        self._buffer.seek(0)
        digest = hashlib.sha256()
        while chunk := self._buffer.read(2**20):
            digest.update(chunk)
        self.names.append(name := f"{digest.hexdigest()[:32]}.tar.gz")
        if name not in self._known:
            self._buffer.seek(0)
            with gzip.open(draft := self._store / f"{secrets.token_hex(8)}.partial", "wb", compresslevel=1) as piece:
                shutil.copyfileobj(self._buffer, piece)
            draft.replace(self._store / name)
        self._buffer.seek(0)
        self._buffer.truncate()


def store_code(
    members: Iterable[tuple[tarfile.TarInfo, IO[bytes] | None]], store: Path, root: Path
) -> tuple[list[str], list[str]]:
    """Returns the pieces of /workspace, and the paths to mount from `root`, where the other files go."""
    installed = []
    with SpooledTemporaryFile(2**24) as buffer:
        pieces = _Pieces(store, buffer)
        for member, content in members:
            if member.name.split("/")[0] == "workspace":
                pieces.add(member, content)
            elif content:
                (file := root / member.name).parent.mkdir(parents=True, exist_ok=True)
                with file.open("wb") as copy:
                    shutil.copyfileobj(content, copy)
                file.chmod(member.mode)
                # The base may have files in any other folder, which a mount would hide.
                installed.append("/" + re.sub(r"(\.dist-info)/.*", r"\1", member.name))
        pieces.cut()
    return pieces.names, list(dict.fromkeys(installed))
