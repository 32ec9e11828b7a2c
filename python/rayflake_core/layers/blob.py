"""Writes a layer's files as a compressed tar, with nothing in it that differs between machines."""

import hashlib
import os
import subprocess
import tarfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from rayflake_core.programs import SEED, check_exit, on_seed

# The second day of 1980: a zip file can hold that date in every time zone.
FILE_TIME = 315_619_200
END_OF_TAR = bytes(2 * tarfile.BLOCKSIZE)

# With the file that has its content.
Member = tuple[tarfile.TarInfo, Path | None]

# Each setting is part of the digest. zstd's output is the same for any thread count but --single-thread.
_COMPRESSORS = {
    "zstd": [*on_seed(SEED / "bin/zstd"), "-9", "-T2", "-cq"],
    "gzip": [
        *on_seed(SEED / "bin/python3"),
        "-I",
        "-c",
        "import gzip, shutil, sys\n"
        "with gzip.GzipFile('', 'wb', 6, sys.stdout.buffer, 0) as out: shutil.copyfileobj(sys.stdin.buffer, out)",
    ],
}
# 2^27 bytes is the largest window that decoders take unasked.
_LONG_WINDOW = ["--long=27"]


@dataclass(frozen=True)
class Entry:
    """A file or link on disk, or with no `source` a folder. `ids` is "UID[:GID]"."""

    source: Path | None = None
    mode: int = 0o755
    ids: str = "0:0"


def _info(path: str, entry: Entry) -> tarfile.TarInfo:
    member = tarfile.TarInfo(path.lstrip("/"))
    uid, _, gid = entry.ids.partition(":")
    member.mode, member.mtime, member.uid, member.gid = entry.mode, FILE_TIME, int(uid), int(gid or 0)
    if entry.source is None:
        member.type = tarfile.DIRTYPE
    elif entry.source.is_symlink():
        # Path.readlink would tidy the target.
        member.type, member.mode, member.linkname = tarfile.SYMTYPE, 0o777, os.readlink(entry.source)  # noqa: PTH115
    else:
        member.size = entry.source.stat().st_size
    return member


def header_of(info: tarfile.TarInfo) -> bytes:
    return info.tobuf(tarfile.PAX_FORMAT, "utf-8", "surrogateescape")


def members_of(entries: Mapping[str, Entry]) -> list[Member]:
    """Those paths and the folders above them, each folder before what it holds."""
    folders = {str(folder): Entry() for path in entries for folder in PurePosixPath(path).parents[:-1]}
    ordered = sorted((folders | dict(entries)).items(), key=lambda item: item[0].split("/"))
    return [(_info(path, entry), entry.source) for path, entry in ordered]


def tar_chunks(members: Iterable[Member]) -> Iterator[bytes]:
    for info, source in members:
        yield header_of(info)
        if source and info.size:
            with source.open("rb") as file:
                while chunk := file.read(2**20):
                    yield chunk
            yield bytes(-info.size % tarfile.BLOCKSIZE)
    yield END_OF_TAR


def write_blob(entries: Mapping[str, Entry], blob: Path, compression: str, *, long_window: bool = False) -> str:
    """Returns the digest of the tar before compression."""
    command = _COMPRESSORS[compression] + (_LONG_WINDOW if long_window else [])
    digest = hashlib.sha256()
    with (
        blob.open("wb") as output,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, stderr=subprocess.PIPE) as compressor,
    ):
        assert compressor.stdin
        try:
            for chunk in tar_chunks(members_of(entries)):
                digest.update(chunk)
                compressor.stdin.write(chunk)
        except BrokenPipeError:
            pass  # Its exit status says why.
        errors = compressor.communicate()[1].decode(errors="replace")
        check_exit(compressor.returncode, errors, "write the layer")
    return digest.hexdigest()
