"""From a request to a job that has ended: the one path of `submit` and `rerun`."""

from typing import BinaryIO

from rayflake.jobs.console import say
from rayflake.jobs.following import follow
from rayflake.jobs.places import runner_at
from rayflake.jobs.record import Place
from rayflake.jobs.records import start_record
from rayflake.jobs.report import Report
from rayflake.jobs.request import Request


def submit(request: Request, place: Place, stream: BinaryIO) -> Report:
    """The job's log goes to `stream`."""
    with runner_at(place) as runner:
        start_record(record := runner.start(request))
        say(f"Submitted the job {(name := record.name)}, with {record.image}")
        if not request.waits:
            return Report(name, "waiting", record.image, record.commit)
        try:
            return follow(runner, record, stream, is_submitter=True)
        except KeyboardInterrupt:
            say(f"The job goes on. `rayflake logs -f {name}` follows it, and `rayflake stop {name}` ends it.")
            raise
