"""`rayflake scan [PATH]`."""

import argparse
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

from rayflake.cli.arguments import add_image, current_project
from rayflake.image.build import building
from rayflake.model.project import load_project
from rayflake.model.project_folder import is_project
from rayflake.plan.planner import make_plan
from rayflake.programs import require
from rayflake.supply_chain.sbom import SPDX_FILE
from rayflake.supply_chain.scan.allowlist import FILE_NAME, read_allowlist
from rayflake.supply_chain.scan.grype import ask_grype
from rayflake.supply_chain.scan.packages import not_from_the_public_index, read_packages
from rayflake.supply_chain.scan.verdict import describe, judge
from rayflake_core.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "path", metavar="PATH", nargs="?", type=Path, help="a project, or an SBOM (default: the current project)"
    )
    add_image(parser)
    parser.add_argument(
        "--allowlist",
        metavar="FILE",
        type=Path,
        help=f"default: {FILE_NAME} in the project; for an SBOM, in this folder",
    )


def run(args: argparse.Namespace) -> int:
    args.path = args.path or (Path() if Path(SPDX_FILE).is_file() else current_project())
    has_project = is_project(args.path)
    sbom = args.path / SPDX_FILE if args.path.is_dir() else args.path
    if not has_project and not sbom.is_file():
        raise UserError(
            f"{args.path.absolute()} is not a project or an SBOM. Name a folder with pyproject.toml or {SPDX_FILE}."
        )
    allowlist = args.allowlist or (args.path if has_project else Path()) / FILE_NAME
    entries = read_allowlist(allowlist) if args.allowlist or allowlist.exists() else []
    require("grype")
    with ExitStack() as built:
        project = load_project(args.path, variant=args.variant) if has_project else None
        if project:
            sbom = built.enter_context(building(project, args.image)).image().sboms() / SPDX_FILE
        packages = read_packages(sbom)
        private = not_from_the_public_index(packages, make_plan(project)) if project else []
        answer = ask_grype(sbom, packages)
    verdict = judge(answer.findings, entries, datetime.now(UTC).date())
    print("\n".join(describe(verdict, answer, len(packages), private, allowlist)))
    return 0 if verdict.passed else 1
