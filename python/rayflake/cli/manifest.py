"""`rayflake manifest`: print a deployment for KubeRay or `ray up`, a DaemonSet that pulls the image, or JupyterLab."""

import argparse
import sys
from pathlib import Path

from rayflake.cli.arguments import add_variant
from rayflake.cli.job_options import add_all_options, flags_in
from rayflake.jobs.manifests.choices import TABLE
from rayflake.jobs.manifests.options import KINDS
from rayflake.jobs.manifests.text import manifest_text
from rayflake.model.project import project_around


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", choices=KINDS, help="prepull pulls the image ahead of a job; workbench is JupyterLab")
    add_variant(parser)
    add_all_options(parser)
    parser.epilog = f"Each flag is also a key of [{TABLE}] in the project's pyproject.toml. The flag wins."


def run(args: argparse.Namespace) -> int:
    sys.stdout.write(manifest_text(args.kind, flags_in(args), project_around(Path(), args.variant)))
    return 0
