"""`rayflake fetch`."""

import argparse

from rayflake.cli.arguments import add_folder, add_image
from rayflake.image.build import building
from rayflake.model.project import load_project


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folder(parser)
    add_image(parser)


def run(args: argparse.Namespace) -> int:
    with building(load_project(args.folder, variant=args.variant), args.image) as build:
        is_in_nix = build.fetch()
    print(f"Every download is in the cache{', and in the Nix store' * is_in_nix}.")
    return 0
