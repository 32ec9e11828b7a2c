"""`rayflake lock`."""

import argparse
import sys

from rayflake.cli.arguments import add_folder, add_variant
from rayflake.locks.recheck import recheck
from rayflake.locks.record import FILE_NAME
from rayflake.locks.renew import Update, renew_with_variants
from rayflake.model.project import Project, load_project, variants_of
from rayflake.plan.code.committed import record_committed
from rayflake.plan.code.git_ignores import GitIgnores
from rayflake.plan.code.reading import check_archives
from rayflake.plan.outline import outline_of
from rayflake.plan.planner import plan_as_far_as_possible
from rayflake_core.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folder(parser)
    add_variant(parser)
    parser.add_argument(
        "--update",
        metavar="NAME",
        action="append",
        default=[],
        help="move this package, or run this step again; repeatable",
    )
    parser.add_argument("--update-all", action="store_true", help="move every package to its newest allowed version")
    parser.add_argument("--check", action="store_true", help="fail unless the locks are current, and write nothing")


def _check(project: Project) -> None:
    planning = plan_as_far_as_possible(project)
    check_archives(project, outline_of(plan := planning.checked(), [], None))
    recheck(project, planning.lock, plan)


def _lock_steps(project: Project, update: Update) -> list[str]:
    """Only these need Linux."""
    if not any(step.network for step in project.settings.step):
        return []
    from rayflake.image.step_locks import lock_steps

    return lock_steps(project, update)


def run(args: argparse.Namespace) -> int:
    # Only to refuse a name that is none: the variants share one file, and are locked together.
    load_project(args.folder, variant=args.variant)
    project = load_project(args.folder)
    if not args.check:
        update = Update(args.update, args.update_all)
        changes = renew_with_variants(project, update, lambda image: _lock_steps(image, update))
        changes += record_committed(project)
        print("\n".join(changes) or "The locks are up to date; no pin moved.")
        if GitIgnores(project.folder)(FILE_NAME, is_folder=False):
            print(
                f"warning: git ignores {FILE_NAME}, and a build from a clean checkout needs it. Add the line "
                f"`!{FILE_NAME}` to .gitignore, and commit the file.",
                file=sys.stderr,
            )
    elif args.update or args.update_all:
        raise UserError("--check writes nothing, and --update would. Give one of them.")
    else:
        _check(project)
        for variant in variants_of(project):
            try:
                _check(variant)
            except UserError as error:
                raise UserError(f"in the variant {variant.settings.variant}: {error}") from None
        print("The locks are current.")
    return 0
