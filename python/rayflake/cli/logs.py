"""`rayflake logs [NAME]`."""

import argparse
import sys

from rayflake.cli.job_arguments import add_job, job_meant, naming_the_job
from rayflake.jobs.console import say
from rayflake.jobs.following import show_log


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job(parser, or_the_last=True)
    parser.add_argument("-f", "--follow", action="store_true", help="go on until the job ends, and exit as it does")


def run(args: argparse.Namespace) -> int:
    record = job_meant(args)
    if args.name is None:
        say(f"Your last job is {record.title}.")
    with naming_the_job(record.title):
        report = show_log(record, sys.stdout.buffer, follows=args.follow)
    if report is None:
        return 0
    sys.stdout.flush()
    print(*report.lines(), sep="\n", file=sys.stderr)
    return report.exit_status
