"""Doing long jobs side by side."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Iterable
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def in_threads(work: Callable[[_Item], _Result], items: Iterable[_Item], at_once: int) -> list[_Result]:
    """The first failure or a Ctrl-C ends it at once. An executor would wait for the jobs that have begun."""
    waiting = deque(enumerate(items))
    results: dict[int, _Result] = {}
    endings: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()

    def serve() -> None:
        while True:
            try:
                number, item = waiting.popleft()
            except IndexError:
                return
            try:
                results[number] = work(item)
                endings.put(None)
            except BaseException as error:
                waiting.clear()
                endings.put(error)

    total = len(waiting)
    for _ in range(min(at_once, total)):
        threading.Thread(target=serve, daemon=True).start()
    try:
        for _ in range(total):
            if error := endings.get():
                raise error
    finally:
        waiting.clear()
    return [results[number] for number in range(total)]
