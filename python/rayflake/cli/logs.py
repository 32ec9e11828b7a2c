"""`rayflake logs NAME`."""

import argparse
import shutil
import sys

from rayflake.cli.job_arguments import add_job, job_meant, naming_the_job
from rayflake.submit.console import Log, say
from rayflake.submit.job import Gone, Unreachable
from rayflake.submit.places import job_at
from rayflake.submit.records import log_file, record_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job(parser)
    parser.add_argument("-f", "--follow", action="store_true", help="go on until the job ends, and exit as it does")


def _print_copy(name: str) -> None:
    with log_file(name).open("rb") as copy:
        shutil.copyfileobj(copy, sys.stdout.buffer)


def run(args: argparse.Namespace) -> int:
    record, log = job_meant(args), Log(sys.stdout.buffer)
    has_copy = record == record_of(args.name) and log_file(args.name).exists()
    # It is whole, while kubelet keeps only the end of a long log.
    if has_copy and record.report and record.has_whole_log:
        _print_copy(args.name)
        return record.report.exit_status if args.follow else 0
    with naming_the_job(args.name):
        try:
            with job_at(record.place, args.name) as job:
                if not args.follow:
                    job.read_log(log)
                    return 0
                job.report()
                report = job.follow(log, may_end_it=False)
        except (Gone, Unreachable) as error:
            if not has_copy or log.last_lines:
                raise
            say(f"{error}\nThis is the log as far as `submit` followed it.")
            _print_copy(args.name)
            return 1
    print(*report.lines(), sep="\n", file=sys.stderr)
    return report.exit_status
