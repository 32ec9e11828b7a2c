"""Takes one locale out of glibc's locale-archive, which holds hundreds."""

import struct
from typing import IO

from rayflake_core.errors import BuildError

# Programs and Dockerfiles ask for it by name. C.utf8 comes as a folder already.
LOCALE = "en_US.utf8"

_MAGIC = 0xDE020109
_HEADER = struct.Struct("<I4xI4xI12xII16x")
_NAME_ENTRY = struct.Struct("<4xII")
# In the order of a locale's record. LC_ALL has a place there, and no file.
_FILES = (
    *("LC_CTYPE", "LC_NUMERIC", "LC_TIME", "LC_COLLATE", "LC_MONETARY", "LC_MESSAGES/SYS_LC_MESSAGES", None),
    *("LC_PAPER", "LC_NAME", "LC_ADDRESS", "LC_TELEPHONE", "LC_MEASUREMENT", "LC_IDENTIFICATION"),
)
_RECORD = struct.Struct(f"<4x{2 * len(_FILES)}I")


def _pieces(tables: bytes, names_at: int, name_count: int) -> list[tuple[int, int, str]]:
    """The offset, length and name of each of the locale's files."""
    for index in range(name_count):
        name_at, record_at = _NAME_ENTRY.unpack_from(tables, names_at + index * _NAME_ENTRY.size)
        if record_at and tables.startswith(f"{LOCALE}\0".encode(), name_at):
            record = _RECORD.unpack_from(tables, record_at)
            return [(record[2 * place], record[2 * place + 1], name) for place, name in enumerate(_FILES) if name]
    return []


def locale_in(archive: IO[bytes]) -> dict[str, bytes]:
    """The locale's files: none, if the archive lacks it.

    The archive is only read forwards, so it can come straight out of a compressed tar.
    """
    header = archive.read(_HEADER.size)
    if len(header) < _HEADER.size or _HEADER.unpack(header)[0] != _MAGIC:
        raise BuildError("glibc's locale-archive has an unknown format. Lock another build of sysroot_linux-64.")
    _, names_at, name_count, records_at, record_count = _HEADER.unpack(header)
    position = records_at + record_count * _RECORD.size
    tables = header + archive.read(position - len(header))

    files = {}
    for offset, length, name in sorted(_pieces(tables, names_at, name_count)):
        while position < offset and (skipped := len(archive.read(min(offset - position, 2**20)))):
            position += skipped
        content = archive.read(length)
        if position != offset or len(content) != length:
            raise BuildError("glibc's locale-archive is damaged. Lock another build of sysroot_linux-64.")
        position += length
        files[f"{LOCALE}/{name}"] = content
    return files
