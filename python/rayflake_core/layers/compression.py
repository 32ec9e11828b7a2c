"""What makes a compressor give the same bytes on every machine."""

from collections.abc import Iterable, Iterator

import zstandard

from rayflake_core.errors import BuildError

# That of the zstandard which pyproject.toml pins. A distribution's own build may have another.
_ZSTD_VERSION = (1, 6, 0)
# Deflate, with no name, no time and no operating system.
GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"
# A whole number of deflate's longest stored blocks.
_PIECE = 16 * (2**16 - 1)


def require_pinned_zstd() -> None:
    if zstandard.ZSTD_VERSION != _ZSTD_VERSION:
        raise BuildError(
            f"{zstandard.__file__} has another zstd than the one that images are made with, and would give another "
            "digest. Install rayflake with pip in an environment of its own, so that it gets zstandard's own wheel."
        )


def in_even_pieces(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """So that the result is the same whether a file came from memory or from the disk."""
    waiting: list[memoryview] = []
    room = _PIECE
    for chunk in (memoryview(each) for each in chunks):
        while len(chunk) >= room:
            yield b"".join([*waiting, chunk[:room]])
            waiting, chunk, room = [], chunk[room:], _PIECE
        waiting.append(chunk)
        room -= len(chunk)
    yield b"".join(waiting)
