"""`rayflake cluster up NAME` and `rayflake cluster down NAME`."""

import argparse

from rayflake.cli.arguments import current_project
from rayflake.cli.job_options import IMAGE_HELP, add_options_of, add_project_and_push, flags_in, image_flags_in
from rayflake.jobs.clusters import bring_up, take_down
from rayflake.jobs.manifests.choices import project_to_deploy
from rayflake.jobs.ownership import project_here

_OWN_HELP = {
    "image": IMAGE_HELP,
    "workers": "the workers that it starts with, and gives back while idle (default: 2)",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "rayflake cluster {up,down} NAME [OPTIONS]"
    meaning = "up builds the project, starts or replaces the cluster, and waits; down removes it"
    parser.add_argument("action", choices=("up", "down"), help=meaning)
    parser.add_argument("cluster_name", metavar="NAME", help="the RayCluster")
    meaning = "end the cluster even if it runs jobs, or is another project's"
    parser.add_argument("--force", action="store_true", help=meaning)
    add_project_and_push(parser)
    add_options_of(parser, "raycluster", _OWN_HELP, without=("name",))


def run(args: argparse.Namespace) -> int:
    if args.action == "down":
        is_named = args.project or args.variant
        project = project_to_deploy(args.project or current_project(), args.variant) if is_named else project_here()
        print(take_down(args.cluster_name, args.namespace, project, force=args.force))
    else:
        project = project_to_deploy(args.project or current_project(), args.variant)
        print(bring_up(args.cluster_name, project, flags_in(args), image_flags_in(args), force=args.force))
    return 0
