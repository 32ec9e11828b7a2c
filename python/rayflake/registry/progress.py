"""Showing how far a set of transfers is: a bar on a terminal, and a line in a log."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rayflake.registry.transfers import Meter, unmetered

# Less is over before anyone could read of it.
_LEAST_SHOWN = 5e6


@contextmanager
def progress(doing: str, total: int) -> Iterator[Callable[[], Meter]]:
    """Yields what gives each transfer its meter."""
    if total < _LEAST_SHOWN or not sys.stderr.isatty():
        if total >= _LEAST_SHOWN:
            print(f"{doing}: {total / 1e6:,.0f} MB", file=sys.stderr)
        yield lambda: unmetered
        return
    # Imported late: it is slow to load.
    from tqdm import tqdm

    def new_meter() -> Meter:
        before = 0

        def meter(moved: int) -> None:
            nonlocal before
            with counting:
                bar.update(moved - before)
            before = moved

        return meter

    counting = threading.Lock()
    with tqdm(desc=doing, total=total, unit="B", unit_scale=True) as bar:
        yield new_meter
