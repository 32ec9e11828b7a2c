"""SIGTERM and SIGHUP end a command as Ctrl-C does: its programs end, and its temporary files go.

A terminal sends Ctrl-C to a whole process group. `kill`, a CI runner and a container runtime signal one process.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

_IS_LINUX = sys.platform == "linux"
_PR_SET_CHILD_SUBREAPER = 36
# Together they stay below the 10 s after which Docker and most runners kill.
_CHILDRENS_SECONDS, _OWN_SECONDS = 4, 4


def _processes() -> Iterator[tuple[int, int, bytes]]:
    """Each with its parent and its state. macOS has no /proc, and a container may have no ps."""
    if _IS_LINUX:
        for file in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError, ValueError):
                state, parent, *_ = file.read_bytes().rpartition(b")")[2].split()
                yield int(file.parent.name), int(parent), state
        return
    command = ["/bin/ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "stat="]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as ps:
        rows = map(bytes.split, ps.communicate()[0].splitlines())
    yield from ((int(pid), int(parent), state) for pid, parent, state in rows if int(pid) != ps.pid)


def _descendants() -> list[int]:
    """Parents first, so that a shell is gone before it can start its next command."""
    children = defaultdict(list)
    for pid, parent, state in _processes():
        if not state.startswith(b"Z"):
            children[parent].append(pid)
    found = [os.getpid()]
    for pid in found:
        found += children.pop(pid, [])
    return found[1:]


def _send(number: int, pids: Iterable[int]) -> None:
    for pid in pids:
        with suppress(OSError):
            os.kill(pid, number)


def _end_descendants(seconds: float) -> None:
    if _IS_LINUX:
        import ctypes

        # A process whose parent ends then stays ours.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    _send(signal.SIGTERM, _descendants())
    deadline = time.monotonic() + seconds
    while (left := _descendants()) and time.monotonic() < deadline:
        time.sleep(0.02)
    _send(signal.SIGKILL, left)


def _die_of(number: int) -> NoReturn:
    """Without waiting for threads, which may have started other programs meanwhile."""
    _end_descendants(0)
    if threading.current_thread() is threading.main_thread():
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
    # A container's first process can't signal itself.
    os._exit(128 + number)


@contextmanager
def ending_children_on_signals() -> Iterator[None]:
    """The work inside sees each of the three signals as a KeyboardInterrupt."""
    endings: list[int] = []

    def interrupt(number: int, _: object) -> None:
        # `timeout` and a closing terminal signal twice, and the second must not cut the cleaning up short.
        if endings:
            return
        if number != signal.SIGINT:
            endings.append(number)
            impatience = threading.Timer(_CHILDRENS_SECONDS + _OWN_SECONDS, _die_of, [number])
            impatience.daemon = True
            impatience.start()
        _end_descendants(_CHILDRENS_SECONDS)
        raise KeyboardInterrupt

    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) * (threading.current_thread() is threading.main_thread())
    # One that is ignored, as under nohup, stays so.
    before = {each: signal.signal(each, interrupt) for each in numbers if signal.getsignal(each) != signal.SIG_IGN}
    try:
        yield
    finally:
        if endings:
            _die_of(endings[0])
        for number, handler in before.items():
            signal.signal(number, handler)
