"""Keeping `rayflake clean` and builds apart. Between two calls of Nix, nothing else protects what a build has made.

The lock is on the store's own folder, which every user of a machine can open and which Nix itself never locks.
"""

import fcntl
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache


def store_folder() -> str:
    return os.environ.get("NIX_STORE_DIR") or "/nix/store"


@cache
def _descriptor(folder: str) -> int:
    return os.open(folder, os.O_RDONLY)


def _lock(kind: int, waiting: str) -> None:
    descriptor = _descriptor(store_folder())
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        print(waiting, file=sys.stderr)
        fcntl.flock(descriptor, kind)


def share_store() -> None:
    """Lasts until `release_store`, or until the process ends or becomes another program."""
    # A store that cannot be locked cannot be cleaned either.
    with suppress(OSError):
        _lock(fcntl.LOCK_SH, "Waiting for `rayflake clean` to finish")


def release_store() -> None:
    with suppress(OSError):
        fcntl.flock(_descriptor(store_folder()), fcntl.LOCK_UN)


@contextmanager
def store_to_ourselves() -> Iterator[None]:
    _lock(fcntl.LOCK_EX, "Waiting for the rayflake builds on this machine to finish")
    try:
        yield
    finally:
        release_store()
