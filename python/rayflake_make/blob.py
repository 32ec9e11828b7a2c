"""A layer's tar, compressed as a row of frames. Each frame stands alone, so another layer can take it as it is."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import IO, Any

import zstandard
from zlib_ng import zlib_ng

from rayflake_core.layers.compression import GZIP_HEADER, in_even_pieces, require_pinned_zstd
from rayflake_make.recipe import Packing

# Each setting is part of the digest. So are the libraries, since each system's own zlib compresses in its own way.
_ZSTD_LEVEL, _GZIP_LEVEL = 4, 6
# 2^27 bytes is the largest window that decoders take unasked.
_WINDOW, _LONG_WINDOW = 23, 27
_GZIP = 16 + zlib_ng.MAX_WBITS
# Small, since a piece of zeros may grow a thousandfold and more.
_PIECE = 2**14


class Blob:
    def __init__(self, file: IO[bytes], packing: Packing) -> None:
        require_pinned_zstd()
        self._file, self._is_zstd, self._tar = file, packing.compression == "zstd", hashlib.sha256()
        parameters = zstandard.ZstdCompressionParameters.from_level(
            _ZSTD_LEVEL,
            window_log=_LONG_WINDOW if packing.long_window else _WINDOW,
            enable_ldm=packing.long_window,
            write_checksum=True,
        )
        self._zstd = zstandard.ZstdCompressor(compression_params=parameters)

    @property
    def diff_id(self) -> str:
        return self._tar.hexdigest()

    def _compressed(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        compressor: Any = self._zstd.compressobj() if self._is_zstd else zlib_ng.compressobj(_GZIP_LEVEL, wbits=_GZIP)
        for piece in in_even_pieces(chunks):
            self._tar.update(piece)
            yield compressor.compress(piece)
        yield compressor.flush()

    def add(self, chunks: Iterable[bytes]) -> range:
        """Returns where the frame lies."""
        start = self._file.tell()
        self._file.writelines(self._compressed(chunks))
        end = self._file.tell()
        if not self._is_zstd:
            # zlib names the system that it was built for.
            self._file.seek(start)
            self._file.write(GZIP_HEADER)
            self._file.seek(end)
        return range(start, end)

    def copy(self, other: IO[bytes], frame: range) -> range:
        start = self._file.tell()
        reader: Any = zstandard.ZstdDecompressor().decompressobj() if self._is_zstd else zlib_ng.decompressobj(_GZIP)
        other.seek(frame.start)
        for at in frame[::_PIECE]:
            self._file.write(piece := other.read(min(_PIECE, frame.stop - at)))
            self._tar.update(reader.decompress(piece))
        return range(start, self._file.tell())
