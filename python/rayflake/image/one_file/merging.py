"""An image's layers as one tar, with the files that a container would see. Nothing is unpacked.

The top layer is read first, so each path is decided when it is first met, and each layer is read once.
"""

import gzip
import tarfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, cast

import zstandard

from rayflake.registry.transfers import Meter, unmetered
from rayflake_core.layers.tar import END_OF_TAR, WHITEOUT

# Each folder comes before what it holds. A member's content can be read until the next member is asked for.
Members = Iterable[tuple[tarfile.TarInfo, IO[bytes] | None]]

_PIECE = 2**20


def members_in(blob: Path, media_type: str, meter: Meter = unmetered) -> Members:
    with blob.open("rb") as file:
        # Both can seek forwards, which is all that is asked of them.
        stream = (
            gzip.GzipFile(fileobj=file)
            if media_type.endswith("gzip")
            else zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
        )
        with tarfile.open(fileobj=cast(IO[bytes], stream), mode="r:", encoding="utf-8") as tar:
            for member in tar:
                yield member, tar.extractfile(member) if member.isfile() else None
                meter(file.tell())


def _visible(top_first: Iterable[Members]) -> Members:
    written: set[str] = set()
    # What an upper layer has deleted, or has as anything but a folder, hides all that lower ones have there.
    hidden: set[str] = set()
    for layer in top_first:
        open_folders, hides = {""}, set()
        for member, content in layer:
            folder, slash, name = member.name.rpartition("/")
            if folder not in open_folders or member.name in hidden:
                continue
            if name.startswith(WHITEOUT):
                hides.add(folder + slash + name.removeprefix(WHITEOUT))
                continue
            (open_folders if member.isdir() else hides).add(member.name)
            if member.name not in written:
                written.add(member.name)
                yield member, content
        hidden |= hides


def merged_tar(top_first: Iterable[Members]) -> Iterator[bytes]:
    for member, content in _visible(top_first):
        # GNU's format holds a name's bytes as they are, whatever their encoding.
        yield member.tobuf(tarfile.GNU_FORMAT, "utf-8", "surrogateescape")
        while content and (piece := content.read(_PIECE)):
            yield piece
        yield bytes(-member.size % tarfile.BLOCKSIZE)
    yield END_OF_TAR
