"""`rayflake stop NAME`."""

import argparse

from rayflake.cli.job_arguments import add_job, job_meant, naming_the_job
from rayflake.jobs.outputs.saving import save_after_the_end, save_or_warn
from rayflake.jobs.places import job_at


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job(parser)


def run(args: argparse.Namespace) -> int:
    record = job_meant(args)
    with naming_the_job(args.name), job_at(record) as job:
        if (report := job.report()).has_ended:
            save_after_the_end(record, report)
            print(f"The job {args.name} had ended already.")
        else:
            if not record.place.is_running_cluster:
                save_or_warn(record, has_ended=False)
            job.stop()
            print(f"The job {args.name} is being stopped.")
    return 0
