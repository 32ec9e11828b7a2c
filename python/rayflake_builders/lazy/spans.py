"""A gzip file whose spans are compressed apart, so that each can be fetched and unpacked alone."""

import hashlib
import struct
import zlib
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from typing import IO

from rayflake_core.layers.soci import LONGEST_SPAN

Range = tuple[int, int]

_LONGEST_READ_SPAN = 2**22
_SHORTEST_GAP = 2**19

# Deflate, with no name, no time and no operating system.
_GZIP_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"
_LEVEL = 4
_THREADS = 4


@dataclass(frozen=True)
class Span:
    start: int
    compressed_start: int
    sha256: str


def joined(ranges: Iterable[Range], shortest_gap: int) -> list[Range]:
    result: list[Range] = []
    for start, end in sorted(ranges):
        if result and start - result[-1][1] < shortest_gap:
            result[-1] = (result[-1][0], max(end, result[-1][1]))
        else:
            result.append((start, end))
    return result


def span_starts(read: Iterable[Range], size: int) -> list[int]:
    """Cuts `size` bytes so that the ranges which a start reads share their spans with little else."""
    edges = [0, *(min(edge, size) for each in joined(read, _SHORTEST_GAP) for edge in each), size]
    return [
        start
        for number, (first, end) in enumerate(pairwise(edges))
        for start in range(first, end, _LONGEST_READ_SPAN if number % 2 else LONGEST_SPAN)
    ]


def _pieces(chunks: Iterable[bytes], starts: Sequence[int]) -> Iterator[tuple[bytes, bool]]:
    """Each span's bytes, and whether it is the last."""
    held, lengths = bytearray(), deque(end - start for start, end in pairwise(starts))
    for chunk in chunks:
        held += chunk
        while lengths and len(held) >= lengths[0]:
            yield bytes(held[: lengths[0]]), False
            del held[: lengths.popleft()]
    yield bytes(held), True


def _deflate(piece: bytes, ending: bytes | None) -> bytes:
    compressor = zlib.compressobj(_LEVEL, wbits=-zlib.MAX_WBITS)
    body = compressor.compress(piece)
    return body + (compressor.flush(zlib.Z_SYNC_FLUSH) if ending is None else compressor.flush() + ending)


def write_spans(chunks: Iterable[bytes], starts: Sequence[int], output: IO[bytes]) -> tuple[list[Span], str]:
    """Returns the spans, and the SHA-256 of what went in."""
    spans: list[Span] = []
    waiting: deque[Future[bytes]] = deque()
    digest, checksum, size = hashlib.sha256(), 0, 0
    output.write(_GZIP_HEADER)
    with ThreadPoolExecutor(_THREADS) as pool:
        for piece, is_last in _pieces(chunks, starts):
            digest.update(piece)
            checksum, size = zlib.crc32(piece, checksum), size + len(piece)
            waiting.append(
                pool.submit(_deflate, piece, struct.pack("<II", checksum, size % 2**32) if is_last else None)
            )
            while len(waiting) > (0 if is_last else _THREADS):
                compressed = waiting.popleft().result()
                spans.append(Span(starts[len(spans)], output.tell(), hashlib.sha256(compressed).hexdigest()))
                output.write(compressed)
    return spans, digest.hexdigest()
