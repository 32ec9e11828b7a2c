"""`rayflake submit`: from the project as it is now to a running job."""

import argparse
import sys

from rayflake.cli.arguments import current_project
from rayflake.cli.job_arguments import add_running_cluster, place_flags_in
from rayflake.cli.job_options import (
    IMAGE_HELP,
    add_options_of,
    add_project_and_push,
    add_slurm_options,
    flags_in,
    image_flags_in,
)
from rayflake.jobs.default_place import place_for
from rayflake.jobs.manifests.choices import project_to_deploy
from rayflake.jobs.record import Place
from rayflake.jobs.request import Request, check_flags_fit, request_for
from rayflake.jobs.submitting import submit

_OWN_HELP = {
    "image": IMAGE_HELP,
    "name": "the job's name (default: the project's, with random letters)",
    "entrypoint": "the job as one shell command, in place of COMMAND",
}


def add_following(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--no-wait", action="store_true", help="print the job's name, and leave it running")
    parser.add_argument("--json", action="store_true", help="print the report as JSON, and the log on standard error")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "rayflake submit [OPTIONS] -- COMMAND..."
    add_project_and_push(parser)
    add_running_cluster(parser)
    add_following(parser)
    add_options_of(parser, "rayjob", _OWN_HELP)
    add_slurm_options(parser)
    parser.add_argument("command", metavar="COMMAND", nargs=argparse.REMAINDER, help="what to run")


def submit_and_print(request: Request, place: Place, args: argparse.Namespace) -> int:
    check_flags_fit(flags_in(args), place)
    report = submit(request, place, (sys.stderr if args.json else sys.stdout).buffer)
    if args.json:
        print(report.as_json())
    elif args.no_wait:
        print(report.name)
    else:
        print(*report.lines(), sep="\n", file=sys.stderr)
    return 0 if args.no_wait else report.exit_status


def run(args: argparse.Namespace) -> int:
    project = project_to_deploy(args.project or current_project(), args.variant)
    place = place_for(place_flags_in(args), project)
    words = args.command[1:] if args.command[:1] == ["--"] else args.command
    request = request_for(project, words, flags_in(args), image_flags_in(args), place, waits=not args.no_wait)
    return submit_and_print(request, place, args)
