"""`rayflake init`."""

import argparse
import shlex
from pathlib import Path

from rayflake.template import create_project


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="the new project's folder")


def run(args: argparse.Namespace) -> int:
    print(f"Wrote {', '.join(create_project(args.folder))}. Next:")
    print(f"  cd {shlex.quote(str(args.folder))}")
    print("  poetry add --lock --python 3.13 PACKAGE")
    print("  rayflake build --to docker://REGISTRY/NAME:TAG")
    return 0
