"""What stands before the squashfs in a SIF: a header, a table of objects, and the documents.

The format is that of github.com/apptainer/sif, version 01. Its own writer would copy the squashfs, and add the time.
"""

import hashlib
import struct
import uuid
from collections.abc import Mapping

from rayflake_core.layers.tar import FILE_TIME

# The first line, the magic, the version, the CPU and an id; two times; and the table's and the data's numbers.
_HEADER = struct.Struct("<32s10s3s3s16s 2q 6q")
# The type, whether it is used, an id, a group and a link; where it lies; two times and an owner; a name, and more.
_DESCRIPTOR = struct.Struct("<i?3I 3q 4q 128s384s")
_PAGE = 4096
# As many as Apptainer leaves room for. A signature or an overlay takes one.
_SLOTS = 48
_TABLE_END = _PAGE + _SLOTS * _DESCRIPTOR.size
_PARTITION, _JSON, _FIRST_GROUP = 0x4004, 0x4006, 0xF000_0001
_SQUASHFS, _ROOT = 1, 2
_CPUS = {"amd64": b"02", "arm64": b"04"}


def squashfs_offset(documents: Mapping[str, bytes]) -> int:
    end = _TABLE_END + sum(map(len, documents.values()))
    return end + -end % _PAGE


def sif_start(documents: Mapping[str, bytes], squashfs_size: int, cpu: str, identity: str) -> bytes:
    """The same `identity` gives the same id."""
    offset = squashfs_offset(documents)
    table, end = list[bytes](), _TABLE_END

    def add(kind: int, start: int, size: int, name: str = "", more: bytes = b"") -> int:
        place, times = (start, size, start + size - end), (FILE_TIME, FILE_TIME)
        table.append(
            _DESCRIPTOR.pack(kind, True, len(table) + 1, _FIRST_GROUP, 0, *place, *times, 0, 0, name.encode(), more)
        )
        return start + size

    for name, content in documents.items():
        end = add(_JSON, end, len(content), name)
    end = add(_PARTITION, offset, squashfs_size, more=struct.pack("<2i3s", _SQUASHFS, _ROOT, _CPUS[cpu]))
    own_id = uuid.UUID(bytes=hashlib.sha256(identity.encode()).digest()[:16], version=4).bytes
    numbers = (_SLOTS - len(table), _SLOTS, _PAGE, _TABLE_END - _PAGE, _TABLE_END, end - _TABLE_END)
    header = _HEADER.pack(
        b"#!/usr/bin/env run-singularity\n", b"SIF_MAGIC", b"01", _CPUS[cpu], own_id, FILE_TIME, FILE_TIME, *numbers
    )
    start = (header.ljust(_PAGE, b"\0") + b"".join(table)).ljust(_TABLE_END, b"\0")
    return (start + b"".join(documents.values())).ljust(offset, b"\0")
