"""A gzip file whose spans are compressed apart, so that each can be fetched and unpacked alone."""

import hashlib
import struct
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from typing import IO

from zlib_ng import zlib_ng

from rayflake_core.layers.compression import GZIP_HEADER
from rayflake_core.layers.soci import LONGEST_SPAN
from rayflake_make.lazy.start_profile import Range, joined

_LONGEST_READ_SPAN = 2**22
_SHORTEST_GAP = 2**19

_LEVEL = 4
_THREADS = 4


@dataclass(frozen=True)
class Span:
    start: int
    compressed_start: int
    sha256: str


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
    compressor = zlib_ng.compressobj(_LEVEL, wbits=-zlib_ng.MAX_WBITS)
    body = compressor.compress(piece)
    return body + (compressor.flush(zlib_ng.Z_SYNC_FLUSH) if ending is None else compressor.flush() + ending)


def write_spans(chunks: Iterable[bytes], starts: Sequence[int], output: IO[bytes]) -> tuple[list[Span], str]:
    """Returns the spans, and the SHA-256 of what went in."""
    spans: list[Span] = []
    waiting: deque[Future[bytes]] = deque()
    digest, checksum, size = hashlib.sha256(), 0, 0
    output.write(GZIP_HEADER)
    with ThreadPoolExecutor(_THREADS) as pool:
        for piece, is_last in _pieces(chunks, starts):
            digest.update(piece)
            checksum, size = zlib_ng.crc32(piece, checksum), size + len(piece)
            waiting.append(
                pool.submit(_deflate, piece, struct.pack("<II", checksum, size % 2**32) if is_last else None)
            )
            while len(waiting) > (0 if is_last else _THREADS):
                compressed = waiting.popleft().result()
                spans.append(Span(starts[len(spans)], output.tell(), hashlib.sha256(compressed).hexdigest()))
                output.write(compressed)
    return spans, digest.hexdigest()
