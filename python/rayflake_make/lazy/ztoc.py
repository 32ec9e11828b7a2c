"""A layer's index as the snapshotter reads it: the FlatBuffers schema ztoc/fbs/ztoc.fbs of soci-snapshotter."""

import os
import struct
import tarfile
import time
from collections.abc import Sequence

import flatbuffers

from rayflake_core.layers.soci import LONGEST_SPAN
from rayflake_make.lazy.spans import Span

_FORMAT_VERSION = "0.9"
_TYPES = {tarfile.DIRTYPE: "dir", tarfile.SYMTYPE: "symlink", tarfile.REGTYPE: "reg"}
# What inflate must have seen before a span. Ours refer to nothing before them, but the format has no shorter way.
_WINDOW = bytes(2**15)


class _Builder(flatbuffers.Builder):  # type: ignore[misc]
    def table(self, *fields: tuple[str, int] | None) -> int:
        """Each field is its FlatBuffers type and its value, in the schema's order. None leaves the default."""
        self.StartObject(len(fields))
        for slot, field in enumerate(fields):
            if field:
                getattr(self, f"Prepend{field[0]}Slot")(slot, field[1], 0)
        return int(self.EndObject())

    def text(self, text: str) -> tuple[str, int]:
        return _reference(self.CreateSharedString(os.fsencode(text)))

    def vector(self, items: Sequence[int]) -> tuple[str, int]:
        self.StartVector(4, len(items), 4)
        for item in reversed(items):
            self.PrependUOffsetTRelative(item)
        return _reference(self.EndVector())


def _reference(offset: int) -> tuple[str, int]:
    return "UOffsetTRelative", offset


def _file(builder: _Builder, member: tarfile.TarInfo) -> int:
    return builder.table(
        builder.text(member.name + "/" * member.isdir()),
        builder.text(_TYPES[member.type]),
        ("Int64", member.offset_data),
        ("Int64", member.size),
        builder.text(member.linkname),
        ("Int64", member.mode),
        ("Uint32", member.uid),
        ("Uint32", member.gid),
        None,
        None,
        builder.text(time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(member.mtime))),
    )


def _checkpoints(spans: Sequence[Span]) -> bytes:
    # A span starts at a whole byte, so it takes no bits of the one before.
    each = (struct.pack("<qqB", span.compressed_start, span.start, 0) + _WINDOW for span in spans)
    return struct.pack("<iq", len(spans), LONGEST_SPAN) + b"".join(each)


def ztoc(members: Sequence[tarfile.TarInfo], spans: Sequence[Span], size: int, compressed_size: int) -> bytes:
    builder = _Builder()
    contents = builder.table(builder.vector([_file(builder, member) for member in members]))
    compression = builder.table(
        None,  # gzip
        ("Int32", len(spans) - 1),
        builder.vector([builder.CreateString(f"sha256:{span.sha256}") for span in spans]),
        _reference(builder.CreateByteVector(_checkpoints(spans))),
    )
    sizes = ("Int64", compressed_size), ("Int64", size)
    names = builder.text(_FORMAT_VERSION), builder.text("rayflake")
    builder.Finish(builder.table(*names, *sizes, _reference(contents), _reference(compression)))
    return bytes(builder.Output())
