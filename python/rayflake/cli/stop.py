"""`rayflake stop NAME`."""

import argparse

from rayflake.cli.job_arguments import add_job, job_meant, naming_the_job
from rayflake.jobs.stopping import stop


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job(parser)


def run(args: argparse.Namespace) -> int:
    record = job_meant(args)
    with naming_the_job(args.name):
        print(f"The job {args.name} is being stopped." if stop(record) else f"The job {args.name} had ended already.")
    return 0
