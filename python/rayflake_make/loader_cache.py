"""Writes ld.so.cache with the entries that `ldconfig -X` would give it, from an image's summaries."""

import os
import re
import struct
from collections.abc import Iterator, Sequence

from rayflake_core.audit.image_tree import GLIBC_FOLDERS, ImageTree

_HEADER = struct.Struct("<20sIIB19x")
_ENTRY = struct.Struct("<III12x")
_LITTLE_ENDIAN = 2
_GLIBC_ON_X86_64 = 0x303


def _names_in(tree: ImageTree, folder: str) -> Iterator[str]:
    for name in tree.names_in(folder):
        if not name.startswith(("lib", "ld-")) or ".so" not in name:
            continue
        elf = tree.elf.get(tree.resolve(f"{folder}/{name}") or "")
        if elf is None or elf.get("program"):
            continue
        soname = elf.get("soname", name)
        # libz.so, the linker's name for libz.so.1, has an entry of its own.
        for_linker = name.endswith(".so") and soname.startswith(name) and tree.is_link(f"{tree.resolve(folder)}/{name}")
        yield name if for_linker else soname


def _loaders_order(name: str) -> list[tuple[bool, int]]:
    """The loader searches by halves. It compares runs of digits as numbers, and other bytes as signed."""
    pieces = re.findall(rb"[0-9]+|[^0-9]", os.fsencode(name) + b"\0")
    return [(True, int(piece)) if piece.isdigit() else (False, int.from_bytes(piece, signed=True)) for piece in pieces]


def loader_cache(tree: ImageTree, configured: Sequence[str]) -> bytes:
    folders: dict[str | None, str] = {}
    for folder in (*configured, *GLIBC_FOLDERS):
        folders.setdefault(tree.resolve(folder), folder)
    entries = [(name, folder) for folder in folders.values() for name in sorted(set(_names_in(tree, folder)))]
    # The sort is stable: of two libraries with one name, the one in the earlier folder is found.
    entries.sort(key=lambda entry: _loaders_order(entry[0]), reverse=True)

    table, strings = b"", b""
    for name, folder in entries:
        path_at = _HEADER.size + _ENTRY.size * len(entries) + len(strings)
        table += _ENTRY.pack(_GLIBC_ON_X86_64, path_at + len(os.fsencode(f"{folder}/")), path_at)
        strings += os.fsencode(f"{folder}/{name}\0")
    return _HEADER.pack(b"glibc-ld.so.cache1.1", len(entries), len(strings), _LITTLE_ENDIAN) + table + strings
