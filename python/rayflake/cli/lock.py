"""`rayflake lock`."""

import argparse

from rayflake.cli.arguments import add_folder
from rayflake.project.locks.renew import Update, check_locks, renew_locks
from rayflake.project.settings import load_project
from rayflake_core.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folder(parser)
    parser.add_argument(
        "--update", metavar="NAME", action="append", default=[], help="move this package, Python or native; repeatable"
    )
    parser.add_argument("--update-all", action="store_true", help="move every package to its newest allowed version")
    parser.add_argument("--check", action="store_true", help="fail unless the locks are current, and write nothing")


def run(args: argparse.Namespace) -> int:
    project = load_project(args.folder)
    if not args.check:
        changes = renew_locks(project, Update(args.update, args.update_all))
        print("\n".join(changes) or "The locks are up to date; no pin moved.")
    elif args.update or args.update_all:
        raise UserError("--check writes nothing, and --update would. Give one of them.")
    else:
        check_locks(project)
        print("The locks are current.")
    return 0
