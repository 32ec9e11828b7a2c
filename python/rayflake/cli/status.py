"""`rayflake status [NAME]`."""

import argparse

from rayflake.cli.job_arguments import add_job, job_meant, naming_the_job
from rayflake.jobs.status import status_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job(parser, or_the_last=True)
    parser.add_argument("--json", action="store_true", help="print the report as JSON")


def run(args: argparse.Namespace) -> int:
    record = job_meant(args)
    with naming_the_job(record.title):
        report = status_of(record)
    print(report.as_json() if args.json else "\n".join(report.lines()))
    return 0
