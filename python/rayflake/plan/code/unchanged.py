"""Knowing by their sizes, times and inodes that files are as they were, so that they need not be read.

As git does, it distrusts a file that was written in the same tick of the clock in which it was read: a second write
in that tick would leave no trace.
"""

import hashlib
import json
import marshal
import os
from collections.abc import Collection
from contextlib import suppress
from operator import attrgetter
from typing import Generic, TypeVar

import msgspec

from rayflake.files import write_atomically
from rayflake.model.project import STATE_FOLDER, Project
from rayflake.plan.code.checks import digest_of_checks

_Facts = TypeVar("_Facts")

signature_of = attrgetter("st_size", "st_mtime_ns", "st_ctime_ns", "st_ino", "st_dev", "st_mode")

# In bytes. Less is read again in a few hundredths of a second.
_WORTH_NOTING, _WORK_OF_A_FILE = 2**23, 2**13


class Note(Generic[_Facts]):
    """What the last reading of some files showed. It is kept in `.rayflake`, once a build has made that.

    `statuses` are those of the files, and `context` is all else that the facts follow from, in plain values.
    """

    def __init__(self, project: Project, statuses: Collection[os.stat_result], context: object) -> None:
        self._file, self._statuses = project.state / "files", statuses
        self._clock = project.path(STATE_FOLDER) / "clock"
        self._begun: os.stat_result | None = None
        # Its format 2 writes equal values alike, and is many times quicker than JSON.
        self._key = hashlib.sha256(
            digest_of_checks() + marshal.dumps([context, list(map(signature_of, statuses))], 2)
        ).digest()

    @staticmethod
    def is_worthwhile(statuses: Collection[os.stat_result]) -> bool:
        return sum(each.st_size for each in statuses) + len(statuses) * _WORK_OF_A_FILE >= _WORTH_NOTING

    def _sealed(self, body: bytes) -> bytes:
        return hashlib.sha256(self._key + body).digest() + body

    def recall(self, kind: type[_Facts]) -> _Facts | None:
        """None unless it is whole, and of the files as they are."""
        with suppress(OSError):
            stored = self._file.read_bytes()
            if stored == self._sealed(body := stored[len(self._key) :]):
                return msgspec.convert(json.loads(body), kind)
        return None

    def begin(self) -> None:
        """Before the files are read. It asks their file system for the time, since a server has its own clock."""
        with suppress(OSError):
            self._clock.touch()
            self._begun = self._clock.stat()

    def record(self, facts: _Facts) -> None:
        now = self._begun
        if now and all(
            each.st_dev == now.st_dev and max(each.st_mtime_ns, each.st_ctime_ns) < now.st_mtime_ns
            for each in self._statuses
        ):
            with suppress(OSError):
                # Python's own JSON can hold a name that is not UTF-8.
                write_atomically(self._file, self._sealed(json.dumps(msgspec.to_builtins(facts)).encode()))

    def forget(self) -> None:
        with suppress(OSError):
            self._file.unlink()
