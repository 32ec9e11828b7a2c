"""The GPU architectures that a library has code for, as `cuobjdump -lelf -lptx` lists them.

NVIDIA doesn't document the container. A library's .nv_fatbin section holds one for each source file, and each holds an
entry for each architecture. Only their headers are read, so torch's 300 MB take a moment.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from rayflake_core.elf import sections_named

# Magic number, size of the header, size of the entries.
_CONTAINER = struct.Struct("<I2xHQ")
# Kind, size of the header, size of the code, architecture, flags.
_ENTRY = struct.Struct("<H2xIQ12xI8xQ")
_MAGIC = 0xBA55ED50
_PTX, _MACHINE_CODE = 1, 2
_SUFFIX_FLAGS = {"a": 1 << 20, "f": 1 << 21}


@dataclass(frozen=True, order=True)
class Target:
    capability: tuple[int, int]
    # "a" is for this one architecture, and "f" for its family.
    suffix: str = ""
    is_ptx: bool = False

    def __str__(self) -> str:
        return f"{self.capability[0]}.{self.capability[1]}{self.suffix}{' (PTX)' * self.is_ptx}"


def targets_of(library: Path) -> set[Target]:
    """Empty for a file with no GPU code, or with some that this can't read: a part of the answer would mislead."""
    try:
        with library.open("rb") as file:
            sections = sections_named(file, ".nv_fatbin")
            return {target for section in sections for target in _targets(file, section.start, section.stop)}
    except (OSError, OverflowError, ValueError, struct.error):
        return set()


def _read(file: BinaryIO, offset: int, size: int) -> bytes:
    file.seek(offset)
    return file.read(size)


def _unpack(file: BinaryIO, offset: int, layout: struct.Struct) -> tuple[int, ...]:
    return layout.unpack(_read(file, offset, layout.size))


def _targets(file: BinaryIO, position: int, section_end: int) -> Iterator[Target]:
    while position < section_end:
        # The linker pads between containers.
        if _read(file, position, 1) == b"\0":
            position += 1
            continue
        magic, header_size, size = _unpack(file, position, _CONTAINER)
        if magic != _MAGIC or header_size < _CONTAINER.size:
            raise ValueError("not a container of GPU code")
        entry, position = position + header_size, position + header_size + size
        while entry < position:
            kind, header_size, size, architecture, flags = _unpack(file, entry, _ENTRY)
            if header_size < _ENTRY.size:
                raise ValueError("not an entry of GPU code")
            if kind in (_PTX, _MACHINE_CODE):
                suffix = next((suffix for suffix, flag in _SUFFIX_FLAGS.items() if flags & flag), "")
                yield Target(divmod(architecture, 10), suffix, kind == _PTX)
            entry += header_size + size
