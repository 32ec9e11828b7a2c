"""`rayflake rerun NAME`."""

import argparse

from rayflake.cli.job_arguments import add_running_cluster, place_flags_in
from rayflake.cli.job_options import add_options_of, add_slurm_options, flags_in
from rayflake.cli.submit import add_following, submit_and_print
from rayflake.jobs.rerunning import job_to_rerun, place_to_rerun, request_like


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "rayflake rerun NAME [OPTIONS]"
    parser.add_argument("job", metavar="NAME", help="the job to run again")
    add_running_cluster(parser)
    add_following(parser)
    own_help = {"name": "the new job's name (default: like the first's, with other random letters)"}
    add_options_of(parser, "rayjob", own_help, without=("image", "entrypoint"))
    add_slurm_options(parser)
    parser.epilog = "It runs where it ran before, and with the same settings, but for those that a flag changes."


def run(args: argparse.Namespace) -> int:
    earlier = job_to_rerun(args.job, flags := place_flags_in(args))
    request = request_like(earlier, flags_in(args), waits=not args.no_wait)
    return submit_and_print(request, place_to_rerun(earlier, flags), args)
