"""`rayflake manifest`: print a deployment for KubeRay or `ray up`, a DaemonSet that pulls the image, or JupyterLab."""

import argparse
import sys
from pathlib import Path

from rayflake.cli.arguments import add_variant
from rayflake.cli.manifest_choices import TABLE, choose
from rayflake.cli.manifest_header import header
from rayflake.cli.manifest_options import KINDS, add_options
from rayflake.cli.manifest_push import take_last_push, warn
from rayflake.cli.manifest_writing import manifest_of
from rayflake.deploy.provenance import COMMIT
from rayflake.model.project import project_around
from rayflake.supply_chain.release.commit import commit_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", choices=KINDS, help="prepull pulls the image ahead of a job; workbench is JupyterLab")
    add_variant(parser)
    add_options(parser)
    parser.epilog = f"Each flag is also a key of [{TABLE}] in the project's pyproject.toml. The flag wins."


def run(args: argparse.Namespace) -> int:
    project = project_around(Path(), args.variant)
    choices = choose(args, project)
    push = None if choices.get("image") else take_last_push(args.kind, project)
    if push:
        choices.values["image"] = push.reference
    # For a RayJob, the push is of the project as it is now.
    commit = commit_of(project.folder) if push and push.made_from and args.kind == "rayjob" else None
    if commit and COMMIT not in choices.get("env", {}):
        choices.settled["env"] = [*(args.env or []), f"{COMMIT}={commit}"]
        choices.values["env"] = choices.get("env", {}) | {COMMIT: commit}
    manifest = manifest_of(args.kind, choices, project, push)
    for warning in manifest.warnings:
        warn(warning)
    sys.stdout.write(header(args, choices) + manifest.text())
    return 0
