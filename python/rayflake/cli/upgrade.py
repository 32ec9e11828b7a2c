"""`rayflake upgrade`."""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rayflake.cli.arguments import add_folder, add_image
from rayflake.model.kinds import image_kind
from rayflake.model.project import Project, load_project
from rayflake.plan.inventory import planned_packages
from rayflake.plan.planner import make_plan
from rayflake.registry.image import open_image
from rayflake.supply_chain.diff.compare import compare
from rayflake.supply_chain.diff.text import describe
from rayflake.template import TEMPLATE
from rayflake.upgrade.images import image_of, old_image
from rayflake.upgrade.proposal import Proposal, propose
from rayflake_core.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folder(parser)
    add_image(parser)
    parser.add_argument("--from", dest="old", metavar="IMAGE", help="the image that nodes have now, as `diff` takes it")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--yes", action="store_true", help="write the new locks without asking")
    choice.add_argument("--dry-run", action="store_true", help="show what would change, and write nothing")


def _show_notes(proposal: Proposal) -> None:
    sections = {
        "Stock pins that the project cannot take": proposal.not_taken,
        "Pins that move back; a limit of your own would keep them": proposal.moved_back,
    }
    for title, lines in sections.items():
        if lines:
            print("\n  ".join([f"\n{title}", *lines]))


def _ask(files: str) -> None:
    """Returns on a yes."""
    if not (sys.stdin and sys.stdin.isatty()):
        raise UserError("nothing was written, since there is no terminal to ask on. Give --yes, or --dry-run.")
    sys.stdout.flush()
    print(f"Write {files}? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise UserError("nothing was written.")


@contextmanager
def _drafting(project: Project, folder: Path) -> Iterator[None]:
    """`folder` holds the draft, and is gone by the time that the user reads an error."""
    try:
        yield
    except UserError as error:
        problem = str(error).replace(f"{folder}/", "the upgraded ")
        raise UserError(f"{problem}\nThe upgrade stopped, and {project.folder} is as it was.") from None


def run(args: argparse.Namespace) -> int:
    project, kind = load_project(args.folder, variant=args.variant), image_kind(args.image)
    plan = make_plan(project)
    # What can be refused at once is refused before the solving.
    planned_packages(plan, kind)
    with tempfile.TemporaryDirectory(prefix="rayflake-upgrade-") as scratch:
        named = open_image(args.old, Path(scratch, "named")) if args.old else None
        drafts = Path(scratch, "new")
        with _drafting(project, drafts):
            proposal = propose(project, plan, TEMPLATE, drafts)
        if not proposal.from_template:
            print(f"The project is not from `rayflake init`: it takes the native pins, and {plan.lock} stays as it is.")
        if not proposal.moves_something:
            print("The project has every stock pin that it can take. Nothing was written.")
            _show_notes(proposal)
            return 0

        try:
            with _drafting(project, drafts):
                new = image_of(proposal.draft, kind, "new")
            report = compare(named or old_image(project, plan, kind, Path(scratch, "old")), new)
            print("\n".join(describe(report)))
        finally:
            _show_notes(proposal)
        files = ", ".join(sorted(proposal.draft.changes()))
        print(f"\nEach node will pull {report['bytes']['pull'] / 1e6:,.1f} MB.")
        if args.dry_run:
            print(f"Nothing was written. An upgrade would write {files}.")
            return 0
        if not args.yes:
            _ask(files)
        proposal.draft.adopt()
    print(f"Wrote {files}. `rayflake build` will find the new layers ready.")
    return 0
