"""Telling why a job that runs stands still: it can't get what it asks of Ray, or a rank hangs."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import cast

from rayflake.jobs.console import Log, Notices, say
from rayflake.jobs.inside.access import inside_of
from rayflake.jobs.inside.demand import demand_of
from rayflake.jobs.inside.shortage import shortages
from rayflake.jobs.job import Job
from rayflake.jobs.record import Record
from rayflake.jobs.report import Reason
from rayflake_core.errors import UserError

# The looks get rarer as the job gets older.
_SHORTEST_PAUSE_S, _LONGEST_PAUSE_S, _SECOND_LOOK_S = 15.0, 120.0, 3.0
_TICK_S, _QUIET_S, _LONGEST_UNASKED_S = 1.0, 30.0, 900.0


def shortages_of(record: Record) -> tuple[Reason, ...]:
    with inside_of(record) as inside:
        job_id = inside.api.job(inside.job).job_id
        if not (job_id and (first := shortages(demand_of(inside.api, job_id)))):
            return ()
        # Ray's lists are of slightly different moments, so one look proves nothing.
        time.sleep(_SECOND_LOOK_S)
        return tuple(reason for reason in shortages(demand_of(inside.api, job_id)) if reason in first)


def _watch_resources(record: Record, is_over: threading.Event) -> None:
    notices, begun = Notices(), time.monotonic()
    while not is_over.wait(min(_SHORTEST_PAUSE_S + (time.monotonic() - begun) / 10, _LONGEST_PAUSE_S)):
        with suppress(UserError):
            found = shortages_of(record)
            notices.now(() if is_over.is_set() else found)


def _watch_ranks(job: Job, log: Log, is_over: threading.Event) -> None:
    """The doctor starts a process on every node, and shows among Ray's jobs. So it comes when the log is quiet."""
    hung, asked, pause = False, time.monotonic(), _QUIET_S
    while not is_over.wait(_TICK_S):
        if (now := time.monotonic()) - max(asked, log.last_written) < pause and now - asked < _LONGEST_UNASKED_S:
            continue
        with suppress(UserError):
            if job.report().state == "running":
                verdict = job.hang()
                # Its lines hold the seconds waited, and so differ each time.
                if verdict["hangs"] and not hung and not is_over.is_set():
                    say("\n".join(cast(list[str], verdict["lines"])))
                hung, pause = bool(verdict["hangs"]), min(pause * 2, _LONGEST_UNASKED_S / 2)
        asked = time.monotonic()


@contextmanager
def watching(job: Job, record: Record, log: Log) -> Iterator[None]:
    """Meanwhile says each thing that it finds, once for as long as it holds."""
    is_over = threading.Event()
    threading.Thread(target=_watch_ranks, args=(job, log, is_over), daemon=True).start()
    (resources := threading.Thread(target=_watch_resources, args=(record, is_over), daemon=True)).start()
    try:
        yield
    finally:
        is_over.set()
        # It may have a port forwarded.
        resources.join(_SHORTEST_PAUSE_S)
