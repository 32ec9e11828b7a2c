"""A layer's files as a tar, with nothing in it that differs between machines."""

import os
import tarfile
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

# The second day of 1980: a zip file can hold that date in every time zone.
FILE_TIME = 315_619_200
END_OF_TAR = bytes(2 * tarfile.BLOCKSIZE)
# A file with this before its name deletes what the layers below have under that name.
WHITEOUT = ".wh."
_PLAIN_TYPES = tarfile.REGTYPE, tarfile.DIRTYPE, tarfile.SYMTYPE


class Link(bytes):
    """A link's target, for a link that is on no disk."""


# A file or link on disk, a file's content, or None for a folder.
Source = Path | bytes | None
Member = tuple[tarfile.TarInfo, Source]


class Entry(NamedTuple):
    source: Source = None
    mode: int = 0o755
    # UID[:GID]
    ids: str = "0:0"


def _info(path: str, entry: Entry) -> tarfile.TarInfo:
    member = tarfile.TarInfo(path.lstrip("/"))
    uid, _, gid = entry.ids.partition(":")
    member.mode, member.mtime, member.uid, member.gid = entry.mode, FILE_TIME, int(uid), int(gid or 0)
    if entry.source is None:
        member.type = tarfile.DIRTYPE
    elif isinstance(entry.source, Link):
        member.type, member.mode, member.linkname = tarfile.SYMTYPE, 0o777, os.fsdecode(entry.source)
    elif isinstance(entry.source, bytes):
        member.size = len(entry.source)
    elif entry.source.is_symlink():
        # Path.readlink would tidy the target.
        member.type, member.mode, member.linkname = tarfile.SYMTYPE, 0o777, os.readlink(entry.source)  # noqa: PTH115
    else:
        member.size = entry.source.stat().st_size
    return member


@lru_cache(maxsize=256)
def _fields(mode: int, uid: int, gid: int, mtime: float, kind: bytes) -> tuple[bytes, bytes, bytes, int]:
    """What stands between a header's name, its size, its checksum and its end; and the sum of those bytes."""
    info = tarfile.TarInfo()
    info.mode, info.uid, info.gid, info.mtime = mode, uid, gid, mtime
    block = info.tobuf(tarfile.USTAR_FORMAT)
    parts = block[100:124], block[136:148], kind + block[157:]
    return *parts, sum(b"".join(parts) + b" " * 8)


def _block(name: bytes, size: int, fields: tuple[bytes, bytes, bytes, int], target: bytes = b"") -> bytes:
    owner, time, rest, total = fields
    if target:
        rest, total = rest[:1] + target + rest[1 + len(target) :], total + sum(target)
    octal = b"%011o\0" % size
    return b"%b%b%b%b%06o\0 %b" % (name.ljust(100, b"\0"), owner, octal, time, total + sum(name + octal), rest)


def header_of(info: tarfile.TarInfo) -> bytes:
    """Byte for byte tarfile's, which takes ten times as long and is left with the unusual ones."""
    is_plain = info.type in _PLAIN_TYPES and (info.name + info.linkname).isascii() and info.mtime == FILE_TIME
    has_more = info.pax_headers or info.uname or info.gname or len(info.linkname) > 100 or isinstance(info.mtime, float)
    if has_more or not (is_plain and 0 <= info.uid | info.gid < 8**7 and info.size < 8**11):
        return info.tobuf(tarfile.PAX_FORMAT, "utf-8", "surrogateescape")
    name = info.name.encode() + b"/" * (info.type == tarfile.DIRTYPE and not info.name.endswith("/"))
    fields = _fields(info.mode, info.uid, info.gid, info.mtime, info.type)
    block = _block(name[:100], info.size, fields, info.linkname.encode())
    if len(name) <= 100:
        return block
    # A record starts with its own length.
    rest = b" path=%b\n" % name
    record = b"%d%b" % (len(rest) + len(str(len(rest) + len(str(len(rest))))), rest)
    extended = _block(b"././@PaxHeader", len(record), _fields(0, 0, 0, 0, tarfile.XHDTYPE))
    return extended + record + bytes(-len(record) % tarfile.BLOCKSIZE) + block


def folders_above(paths: Iterable[str]) -> set[str]:
    folders: set[str] = set()
    for path in paths:
        while (path := path.rpartition("/")[0]) and path not in folders:
            folders.add(path)
    return folders


def members_of(entries: Mapping[str, Entry]) -> list[Member]:
    """Those paths and the folders above them, each folder before what it holds."""
    folders = dict.fromkeys(folders_above(entries), Entry())
    ordered = sorted((folders | dict(entries)).items(), key=lambda item: item[0].replace("/", "\0"))
    return [(_info(path, entry), entry.source) for path, entry in ordered]


def member_chunks(members: Iterable[Member]) -> Iterator[bytes]:
    for info, source in members:
        padding = bytes(-info.size % tarfile.BLOCKSIZE)
        if isinstance(source, bytes):
            yield header_of(info) + source[: info.size] + padding
            continue
        yield header_of(info)
        if source and info.size:
            with source.open("rb") as file:
                while chunk := file.read(2**20):
                    yield chunk
            yield padding


def tar_chunks(members: Iterable[Member]) -> Iterator[bytes]:
    yield from member_chunks(members)
    yield END_OF_TAR
