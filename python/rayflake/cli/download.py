"""`rayflake download NAME [DIR]`."""

import argparse
from pathlib import Path

from rayflake.cli.job_arguments import add_job, job_meant
from rayflake.jobs.console import say
from rayflake.jobs.outputs.download import download
from rayflake.jobs.outputs.files import in_words


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job(parser)
    parser.add_argument("folder", metavar="DIR", type=Path, nargs="?", help="where to (default: ray_results/NAME)")


def run(args: argparse.Namespace) -> int:
    record = job_meant(args)
    folder = args.folder or Path("ray_results", record.title)
    say(f"Downloaded {in_words(download(record, folder))}.")
    print(folder)
    return 0
