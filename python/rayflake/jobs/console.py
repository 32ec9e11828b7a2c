"""Where a job's log and our own lines go."""

import sys
import threading
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

_LINES_REMEMBERED = 20_000


def say(text: object) -> None:
    print(f"rayflake: {text}", file=sys.stderr, flush=True)


def warn(warning: object) -> None:
    say(f"warning: {warning}")


class Notices:
    """Says each thing once for as long as it holds."""

    def __init__(self) -> None:
        self._holding: set[str] = set()

    def now(self, things: Iterable[object]) -> None:
        texts = list(dict.fromkeys(map(str, things)))
        for text in texts:
            if text not in self._holding:
                say(text)
        self._holding = set(texts)


class Log:
    """Takes a job's whole lines, from any thread."""

    def __init__(self, stream: BinaryIO | None = None, copy: Path | None = None) -> None:
        self._stream, self._lock = stream, threading.Lock()
        self._recent: deque[bytes] = deque(maxlen=_LINES_REMEMBERED)
        self._copy: BinaryIO | None = None
        self.is_whole, self.last_written = True, time.monotonic()
        with suppress(OSError):
            self._copy = copy.open("wb", buffering=0) if copy else None

    def write(self, line: bytes) -> None:
        with self._lock:
            self._recent.append(line)
            self.last_written = time.monotonic()
            if self._copy:
                try:
                    self._copy.write(line)
                except OSError:
                    self.is_whole = False
            if self._stream:
                self._stream.write(line)
                self._stream.flush()

    def lose_the_end(self, name: str) -> None:
        self.is_whole = False
        say(f"The end of the log could not be read. Try `rayflake logs {name}`.")

    @property
    def last_lines(self) -> list[str]:
        with self._lock:
            # A progress bar draws over itself.
            return [line.decode(errors="replace").rstrip("\r\n").rpartition("\r")[2] for line in self._recent]
