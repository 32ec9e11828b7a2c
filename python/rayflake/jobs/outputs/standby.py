"""A job goes on after Ctrl-C or a closed terminal. A process in the background then saves its results."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import rayflake
from rayflake.jobs.job import Gone, Unreachable
from rayflake.jobs.kuberay.job import is_deleted
from rayflake.jobs.outputs.saving import save_after_the_end
from rayflake.jobs.places import job_of, runner_at
from rayflake.jobs.record import Record
from rayflake.jobs.records import as_kept, record_of
from rayflake_core.errors import UserError

# The job's cluster stays for a minute after its end.
_PAUSE_S = 10
_LONGEST_SILENCE_S = 24 * 3600
# The shell leaves its child to init, so that what ends submit's own programs passes it by. The child starts the
# command if the pipe closes with no line, as it does even when submit is killed.
_UNLESS_DISMISSED = 'exec 3<&0; (read -r _ <&3 || exec "$@" 3<&-) </dev/null &'
_START = f"import sys; sys.path.insert(0, sys.argv[1]); from {__name__} import take_over; take_over(sys.argv[2])"


@contextmanager
def standing_by(record: Record) -> Iterator[None]:
    """Unless the work inside comes to its end, a process outlives this one to save the results."""
    command = sys.executable, "-Pc", _START, Path(rayflake.__file__).parents[1], record.title
    with subprocess.Popen(
        ["/bin/sh", "-c", _UNLESS_DISMISSED, "sh", *command],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as shell:
        assert shell.stdin
        shell.wait()
        yield
        with suppress(BrokenPipeError):
            shell.stdin.write(b"\n")


def take_over(title: str) -> None:
    """It ends with the job, with its record, or when the user would have to log in again."""
    if not (record := record_of(title)):
        return
    answered = time.monotonic()
    with suppress(UserError), runner_at(record.place) as runner:
        while as_kept(record) and time.monotonic() - answered < _LONGEST_SILENCE_S:
            try:
                report, answered = job_of(runner, record).report(), time.monotonic()
                if report.has_ended:
                    save_after_the_end(record, report)
                    return
            except (Unreachable, Gone) as error:
                if is_deleted(record.name, error):
                    return
            time.sleep(_PAUSE_S)
