"""`rayflake stop NAME`."""

import argparse

from rayflake.cli.job_arguments import add_job, job_meant, naming_the_job
from rayflake.submit.places import job_at


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job(parser)


def run(args: argparse.Namespace) -> int:
    with naming_the_job(args.name), job_at(job_meant(args).place, args.name) as job:
        if job.report().has_ended:
            print(f"The job {args.name} had ended already.")
        else:
            job.stop()
            print(f"The job {args.name} is being stopped.")
    return 0
