"""How a job is doing: from its cluster, or else from this machine's record."""

from msgspec import structs

from rayflake.jobs.console import say, warn
from rayflake.jobs.following import keep_outcome
from rayflake.jobs.inside.watching import shortages_of
from rayflake.jobs.job import Job, NameTaken
from rayflake.jobs.places import job_of, runner_at
from rayflake.jobs.record import Record
from rayflake.jobs.records import as_kept
from rayflake.jobs.report import Report
from rayflake_core.errors import UserError


def _with_findings(job: Job, record: Record, report: Report) -> Report:
    """Of a job that runs."""
    try:
        report = structs.replace(report, reasons=(*report.reasons, *shortages_of(record)))
    except UserError as error:
        warn(f"whether Ray has what it asks for is not known: {error}")
    try:
        return structs.replace(report, hang=job.hang())
    except UserError as error:
        warn(f"whether it hangs is not known: {error}")
        return report


def status_of(record: Record) -> Report:
    seen = kept.report if (kept := as_kept(record)) else None
    try:
        with runner_at(record.place) as runner:
            job = job_of(runner, record)
            keep_outcome(runner, record, report := job.report())
            if report.state == "running":
                report = _with_findings(job, record, report)
    except UserError as error:
        if not seen or isinstance(error, NameTaken):
            raise
        say("The cluster doesn't tell, so this is from this machine's record.")
        return seen
    # Whoever followed it saw more than what is left of it.
    seen = kept.report if (kept := as_kept(record)) else None
    return seen if seen and (seen.state, seen.image) == (report.state, report.image) else report
