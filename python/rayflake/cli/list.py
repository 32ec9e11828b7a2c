"""`rayflake list`."""

import argparse

from rayflake.cli.job_arguments import add_place, place_flags_in
from rayflake.jobs.console import say
from rayflake.jobs.listing import as_json, as_table, jobs_of
from rayflake.jobs.ownership import project_here


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_place(parser)
    parser.add_argument("--all", action="store_true", help="also the jobs of other projects and other tools")
    parser.add_argument("--json", action="store_true", help="print the jobs as JSON")


def run(args: argparse.Namespace) -> int:
    records = jobs_of(project_here(), place_flags_in(args), of_all_projects=args.all)
    if args.json or records:
        print(as_json(records) if args.json else as_table(records))
    else:
        say("There is no job yet. `rayflake submit -- python train.py` starts one.")
    return 0
