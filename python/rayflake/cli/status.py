"""`rayflake status NAME`."""

import argparse

from msgspec import structs

from rayflake.cli.job_arguments import add_job, job_meant, naming_the_job
from rayflake.submit.console import say
from rayflake.submit.job import Gone, Job, Unreachable
from rayflake.submit.places import job_at
from rayflake.submit.report import Report
from rayflake_core.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job(parser)
    parser.add_argument("--json", action="store_true", help="print the report as JSON")


def _with_hang(job: Job, report: Report) -> Report:
    try:
        return structs.replace(report, hang=job.hang()) if report.state == "running" else report
    except UserError as error:
        say(f"warning: whether it hangs is not known: {error}")
        return report


def run(args: argparse.Namespace) -> int:
    record = job_meant(args)
    with naming_the_job(args.name):
        try:
            with job_at(record.place, args.name) as job:
                report = _with_hang(job, job.report())
        except (Gone, Unreachable):
            if not record.report:
                raise
            say("The cluster doesn't tell, so this is what `submit` saw.")
            report = record.report
    # Whoever followed it saw more than what is left of it.
    if (seen := record.report) and (seen.state, seen.image) == (report.state, report.image):
        report = seen
    print(report.as_json() if args.json else "\n".join(report.lines()))
    return 0
