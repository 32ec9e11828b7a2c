"""A file's content in pieces, so that no check holds a large one in memory."""

import codecs
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from rayflake_core.layers.tar import Entry

# A small file's bytes, or the copy of a large one.
Content = bytes | Path

LARGEST_SMALL = 2**18
_PIECE = 2**22
# More than any secret takes, with the words around it.
_OVERLAP = 2**14


def small_content(entry: Entry) -> bytes | None:
    """None for a link or a large file. A small one lies on the disk only in a project that has very many."""
    source = entry.source
    if isinstance(source, Path):
        return None if source.is_symlink() or source.stat().st_size > LARGEST_SMALL else source.read_bytes()
    return source


def start_of(content: Content) -> bytes:
    """All of a small file."""
    return content if isinstance(content, bytes) else next(blocks_of(content), b"")


def blocks_of(file: Path) -> Iterator[bytes]:
    with file.open("rb") as stream:
        yield from iter(partial(stream.read, _PIECE), b"")


def in_utf8(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Of a text in UTF-16."""
    return (text.encode() for text in codecs.iterdecode(blocks, "utf-16", "replace"))


def at_line_ends(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Cut anew, so that only a very long line is parted."""
    rest = b""
    for block in blocks:
        end = block.rfind(b"\n", -_OVERLAP) + 1 or len(block)
        yield rest + block[:end]
        rest = block[end:]
    if rest:
        yield rest


def overlapping(blocks: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    """Each starts with the end of the one before, and comes with the number of lines above it."""
    lines, tail = 0, b""
    for block in at_line_ends(blocks):
        yield lines, (piece := tail + block)
        start = max(0, len(piece) - 2 * _OVERLAP)
        start = piece.find(b"\n", start, start + _OVERLAP) + 1 or start if start else 0
        lines, tail = lines + piece.count(b"\n", 0, start), piece[start:]
