"""What can go wrong with a request to a registry, and which of it is worth another try."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from typing import TypeVar

from rayflake_core.errors import UserError

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# How many tries a request gets. Those that take long to fail, or that never reached a server, get few.
FEW_TRIES, USUAL_TRIES, MANY_TRIES = 3, 6, 10
AT_ONCE = 8
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 120

# Python waits for every thread as it exits, and an upload may have minutes to go.
_interrupted = threading.Event()


class RegistryError(UserError):
    """Its text names the request, and ends in the registry's own words."""

    def __init__(self, text: str, *, status: int | None = None, tries: int = 1, pause: float | None = None) -> None:
        super().__init__(text)
        self.status, self.tries, self.pause = status, tries, pause

    @property
    def is_refusal(self) -> bool:
        """The registry understood, and will say the same again."""
        return self.status is not None and self.tries == 1


class LostBlobs(UserError):
    """A registry had them when it was asked, and this machine has not built them."""

    def __init__(self, digests: Iterable[str], cause: str) -> None:
        super().__init__(cause)
        self.digests = set(digests)


def stop_if_interrupted() -> None:
    if _interrupted.is_set():
        raise KeyboardInterrupt


def interrupt() -> None:
    _interrupted.set()


def with_retries(work: Callable[[], _Result]) -> _Result:
    for tried in count(1):
        stop_if_interrupted()
        try:
            return work()
        except RegistryError as error:
            if tried >= error.tries or (error.pause or 0) > _LONGEST_PAUSE:
                raise
            pause = min(_FIRST_PAUSE * 2 ** (tried - 1) if error.pause is None else error.pause, _LONGEST_PAUSE)
        _interrupted.wait(pause)
    raise AssertionError


def in_parallel(work: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
    pool = ThreadPoolExecutor(AT_ONCE)
    try:
        return list(pool.map(work, items))
    except KeyboardInterrupt:
        interrupt()
        raise
    finally:
        pool.shutdown(wait=not _interrupted.is_set(), cancel_futures=True)
