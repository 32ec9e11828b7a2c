"""Which files of a folder are opened, by any program. A statically linked one would escape a preloaded library."""

import ctypes
import os
import select
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rayflake_core.trees import files_under

# From inotify(7).
_OPENED, _OVERFLOW = 0x20, 0x4000
_EVENT = struct.Struct("iIII")


def _events_in(content: bytes) -> Iterator[tuple[int, int, str]]:
    at = 0
    while at < len(content):
        watch, mask, _, length = _EVENT.unpack_from(content, at)
        at += _EVENT.size + length
        yield watch, mask, os.fsdecode(content[at - length : at].rstrip(b"\0"))


@contextmanager
def opened_in(top: Path) -> Iterator[set[str]]:
    """The set is filled when the block ends, with names from `top`. It has every name where the kernel lost count."""
    libc, files = ctypes.CDLL(None), {file: file.lstat().st_ctime_ns for file in files_under(top)}
    queue = libc.inotify_init1(os.O_CLOEXEC)
    folders = {
        libc.inotify_add_watch(queue, os.fsencode(folder), _OPENED): folder
        for folder in {file.parent for file in files}
    }
    seen: set[Path | None] = {None} if -1 in folders else set()
    has_ended = threading.Event()

    def listen() -> None:
        while queue >= 0:
            is_last = has_ended.is_set()
            if select.select([queue], [], [], 0.05)[0]:
                events = _events_in(os.read(queue, 2**16))
                seen.update(None if mask & _OVERFLOW else folders[watch] / name for watch, mask, name in events)
            elif is_last:
                os.close(queue)
                return

    listener, names = threading.Thread(target=listen), set[str]()
    listener.start()
    try:
        yield names
    finally:
        has_ended.set()
        listener.join()
    for file, changed in files.items():
        # One that is linked or renamed may be read under another name. That shows in its time of change.
        if None in seen or file in seen or not os.path.lexists(file) or file.lstat().st_ctime_ns != changed:
            names.add(str(file.relative_to(top)))
