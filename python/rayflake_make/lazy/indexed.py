"""Writes a layer with its index. What a start reads comes first, and in spans of its own."""

import hashlib
import json
import tarfile
from bisect import bisect_right
from collections.abc import Sequence
from pathlib import Path

from rayflake_core.layers.tar import END_OF_TAR, Member, header_of, tar_chunks
from rayflake_make.lazy.spans import span_starts, write_spans
from rayflake_make.lazy.start_profile import LARGEST_WHOLE_FILE, STAGES, Range, StartProfile, joined
from rayflake_make.lazy.ztoc import ztoc

# The kernel reads ahead, and the snapshotter takes the next span too when a read ends just where one does.
_MARGIN = 2**17
# A smaller layer is quicker to unpack than to mount, and then costs nothing at each look-up of a path.
_SMALLEST_INDEXED = 2**20


def _in_reading_order(members: Sequence[Member], profile: StartProfile) -> list[Member]:
    def rank(member: Member) -> int:
        info, _ = member
        if not info.isfile():
            return -1
        if info.size > LARGEST_WHOLE_FILE:
            return len(STAGES) + 1
        read = (number for number, stage in enumerate(STAGES) if profile.ranges(stage, f"/{info.name}", info.size))
        return next(read, len(STAGES))

    return sorted(members, key=rank)


def _set_offsets(infos: Sequence[tarfile.TarInfo]) -> int:
    """Returns the size of the tar."""
    offset = 0
    for info in infos:
        info.offset, info.offset_data = offset, offset + len(header_of(info))
        offset = info.offset_data + info.size + -info.size % tarfile.BLOCKSIZE
    return offset + len(END_OF_TAR)


def _read_in(stage: str, infos: Sequence[tarfile.TarInfo], profile: StartProfile) -> list[Range]:
    read = []
    for info in (info for info in infos if info.isfile()):
        if ranges := profile.ranges(stage, f"/{info.name}", info.size):
            # The snapshotter checks a file's header before it serves any of the file.
            read.append((info.offset, info.offset_data + _MARGIN))
            read += [(info.offset_data + start, info.offset_data + end + _MARGIN) for start, end in ranges]
    return read


def _spans_of(read: Sequence[Range], starts: Sequence[int]) -> list[Range]:
    """The first and the last number of each run of spans."""
    return joined(((bisect_right(starts, start) - 1, bisect_right(starts, end - 1) - 1) for start, end in read), 2)


def write_indexed(members: Sequence[Member], start_profile: Path, out: Path) -> str:
    """Writes `layer` and, if that is big, `ztoc` and `lazy.json`. Returns the digest of the tar before compression."""
    members = _in_reading_order(members, profile := StartProfile(start_profile))
    infos = [info for info, _ in members]
    size = _set_offsets(infos)
    read = {stage: _read_in(stage, infos, profile) for stage in STAGES}
    starts = span_starts((each for ranges in read.values() for each in ranges), size)
    with (out / "layer").open("wb") as blob:
        spans, diff_id = write_spans(tar_chunks(members), starts, blob)
        compressed_size = blob.tell()
    if compressed_size < _SMALLEST_INDEXED:
        return diff_id
    index = ztoc(infos, spans, size, compressed_size)
    (out / "ztoc").write_bytes(index)
    record = {
        "digest": f"sha256:{hashlib.sha256(index).hexdigest()}",
        "size": len(index),
        # A container waits for its prefetch, so that is only what every node reads.
        "prefetch": _spans_of(read["ray"], starts),
    }
    (out / "lazy.json").write_text(json.dumps(record))
    return diff_id
