"""`rayflake manifest`: print a deployment for KubeRay, Slurm or `ray up`, a DaemonSet that pulls, or JupyterLab."""

import argparse
import sys
from pathlib import Path

from rayflake.cli.arguments import add_variant, current_project
from rayflake.cli.job_options import add_all_options, add_slurm_options, flags_in
from rayflake.jobs.manifests.choices import TABLE, project_to_deploy
from rayflake.jobs.manifests.options import KINDS, SLURM
from rayflake.jobs.manifests.text import manifest_text
from rayflake.model.project import project_around


def add_arguments(parser: argparse.ArgumentParser) -> None:
    meaning = "prepull pulls the image ahead of a job; workbench is JupyterLab; slurm builds it, for a batch script"
    parser.add_argument("kind", choices=(*KINDS, SLURM), help=meaning)
    add_variant(parser)
    add_all_options(parser)
    add_slurm_options(parser)
    parser.epilog = f"Each flag is also a key of [{TABLE}], or for Slurm of [tool.rayflake.slurm]. The flag wins."


def run(args: argparse.Namespace) -> int:
    if args.kind == SLURM:
        # Imported late: it loads the build.
        from rayflake.jobs.slurm.manifest import batch_script

        sys.stdout.write(batch_script(flags_in(args), project_to_deploy(current_project(), args.variant)))
    else:
        sys.stdout.write(manifest_text(args.kind, flags_in(args), project_around(Path(), args.variant)))
    return 0
