"""Reads an x86-64 ELF file's tables: a few small pieces, however large the file is."""

import os
import struct
from collections.abc import Iterator
from typing import IO, Any, TypedDict

MAGIC = b"\x7fELF\x02\x01"

_X86_64 = 62
_ET_EXEC, _ET_DYN = 2, 3
_PT_LOAD, PT_DYNAMIC, PT_INTERP = 1, 2, 3
_DT_NEEDED, _DT_STRTAB, _DT_SONAME, _DT_RPATH, _DT_RUNPATH = 1, 5, 14, 15, 29
_DT_FLAGS_1, _DT_VERDEF, _DT_VERNEED = 0x6FFFFFFB, 0x6FFFFFFC, 0x6FFFFFFE
_DF_1_PIE = 0x08000000
_VER_FLG_BASE, _VER_FLG_WEAK = 1, 2

# Far more than any real file takes. It bounds the work on one whose tables are garbage.
_MOST_BYTES = 2**22


class Elf(TypedDict, total=False):
    """A key with nothing to say is left out."""

    program: bool
    soname: str
    needed: list[str]
    # RUNPATH's folders, or else RPATH's.
    search: list[str]
    # The symbol versions that it needs of each library, and those that it defines.
    versions: dict[str, list[str]]
    defines: list[str]
    # Set by the summary: importing the Python package always loads this file.
    imported: bool


class _Damaged(Exception):
    pass


class _Reader:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._size = file.seek(0, os.SEEK_END)
        self._allowance = _MOST_BYTES

    def _read(self, offset: int, count: int) -> bytes:
        self._allowance -= count
        if offset >= self._size or self._allowance < 0:
            raise _Damaged
        self._file.seek(offset)
        return self._file.read(count)

    def record(self, offset: int, layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self._read(offset, struct.calcsize(layout)))

    def chain(self, offset: int, layout: str) -> Iterator[tuple[Any, ...]]:
        """Each record's offset and fields, where a record ends in the distance to the next."""
        while True:
            *fields, distance = self.record(offset, layout)
            yield offset, *fields
            if not distance:
                return
            offset += distance

    def text(self, offset: int) -> str:
        pieces = [self._read(offset, 64)]
        while b"\0" not in pieces[-1]:
            pieces.append(self._read(offset + 64 * len(pieces), 64))
        return b"".join(pieces).partition(b"\0")[0].decode(errors="surrogateescape")


def _dynamic_entries(reader: _Reader, offset: int) -> Iterator[tuple[int, int]]:
    while (entry := reader.record(offset, "<QQ"))[0]:
        yield entry
        offset += 16


def _segments(reader: _Reader) -> tuple[int, list[tuple[Any, ...]]]:
    """The kind of file, and each segment's type, offset, address and size."""
    magic, kind, machine, table, count = reader.record(0, "<6s10xHH12xQ16xH")
    if magic != MAGIC or machine != _X86_64 or kind not in (_ET_EXEC, _ET_DYN):
        raise _Damaged
    return kind, [reader.record(table + 56 * index, "<I4xQQ8xQ") for index in range(count)]


def _parse(reader: _Reader) -> Elf | None:
    # Segments, since a stripped or patched file's sections may be missing or wrong.
    kind, segments = _segments(reader)

    def offset_of(address: int) -> int:
        for segment_type, offset, start, size in segments:
            if segment_type == _PT_LOAD and start <= address < start + size:
                return int(offset + address - start)
        raise _Damaged

    dynamic = [start for segment_type, _, start, size in segments if segment_type == PT_DYNAMIC and size]
    entries = list(_dynamic_entries(reader, offset_of(dynamic[0]))) if dynamic else []
    tags = dict(entries)
    if _DT_STRTAB not in tags:
        return None
    strings = offset_of(tags[_DT_STRTAB])

    def text(index: int) -> str:
        return reader.text(strings + index)

    elf: Elf = {}
    if kind == _ET_EXEC or tags.get(_DT_FLAGS_1, 0) & _DF_1_PIE:
        elf["program"] = True
    if _DT_SONAME in tags:
        elf["soname"] = text(tags[_DT_SONAME])
    if _DT_NEEDED in tags:
        elf["needed"] = [text(value) for tag, value in entries if tag == _DT_NEEDED]
    if (search := tags.get(_DT_RUNPATH, tags.get(_DT_RPATH))) is not None:
        elf["search"] = text(search).split(":")
    if _DT_VERNEED in tags:
        for offset, library, first in reader.chain(offset_of(tags[_DT_VERNEED]), "<4xIII"):
            for _, flags, name in reader.chain(offset + first, "<4xH2xII"):
                if not flags & _VER_FLG_WEAK:
                    elf.setdefault("versions", {}).setdefault(text(library), []).append(text(name))
    if _DT_VERDEF in tags:
        for offset, flags, first in reader.chain(offset_of(tags[_DT_VERDEF]), "<2xH8xII"):
            if not flags & _VER_FLG_BASE:
                elf.setdefault("defines", []).append(text(*reader.record(offset + first, "<I")))
    return elf


def read_elf(file: IO[bytes]) -> Elf | None:
    """None for anything but a sound, dynamically linked x86-64 program or library."""
    try:
        return _parse(_Reader(file))
    except (_Damaged, struct.error):
        return None


def segment_types(file: IO[bytes]) -> set[int]:
    """Empty for anything but a sound x86-64 program or library."""
    try:
        return {segment[0] for segment in _segments(_Reader(file))[1]}
    except (_Damaged, struct.error):
        return set()


def sections_named(file: IO[bytes], name: str) -> list[range]:
    """Where they lie in the file. Empty if its sections cannot be read."""
    reader = _Reader(file)
    try:
        magic, table, entry_size, count, names_index = reader.record(0, "<6s34xQ10xHHH")
        if magic != MAGIC:
            return []
        sections = [reader.record(table + index * entry_size, "<I20xQQ") for index in range(count)]
        names = sections[names_index][1]
        return [range(start, start + size) for at, start, size in sections if reader.text(names + at) == name]
    except (_Damaged, struct.error, IndexError):
        return []
