"""`rayflake shell NAME [-- COMMAND...]`."""

import argparse

from rayflake.cli.job_arguments import add_job, job_meant
from rayflake.jobs.inside.access import inside_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "rayflake shell NAME [OPTIONS] [-- COMMAND...]"
    add_job(parser)
    parser.add_argument("--worker", metavar="N", help="open on this worker: its number from 0, its pod or its address")
    # A REMAINDER would take the options that follow the name, and before Python 3.12.7 `*` would take nothing.
    meaning = "what to run (default: a shell)"
    parser.add_argument("command", metavar="COMMAND", nargs=argparse.PARSER, default=[], help=meaning).required = False


def run(args: argparse.Namespace) -> int:
    command = args.command[1:] if args.command[:1] == ["--"] else args.command
    with inside_of(job_meant(args)) as inside:
        return inside.enter(command, args.worker)
