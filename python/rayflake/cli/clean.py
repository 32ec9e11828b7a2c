"""`rayflake clean`."""

import argparse

from rayflake.cli.arguments import add_folder
from rayflake.image.clean import free, links_of, share_of
from rayflake.image.layouts import remove_images
from rayflake.model.project import STATE_FOLDER
from rayflake.model.project_folder import is_project
from rayflake.run.loaded_images import remove_loaded_images
from rayflake.supply_chain.diff.text import size_in_words
from rayflake_core.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folder(parser)
    parser.add_argument("--dry-run", action="store_true", help="say how much it would free, and free nothing")


def run(args: argparse.Namespace) -> int:
    folder = args.folder.resolve()
    has_run = any(any((folder / STATE_FOLDER).glob(each)) for each in ("run", "variants/*/run"))
    for image in [] if args.dry_run or not has_run else remove_loaded_images(folder):
        print(f"Removed {image}, which `rayflake run` had loaded.")
    if not (links := links_of(folder)):
        if not is_project(folder):
            raise UserError(f"{folder} is no project, and has no builds in {STATE_FOLDER}. Name the project's folder.")
        if not args.dry_run:
            remove_images(folder / STATE_FOLDER)
        print(f"{folder} holds nothing in the Nix store.")
        return 0
    share = share_of(links) if args.dry_run else free(folder)
    print(f"{'Would free' if args.dry_run else 'Freed'} {size_in_words(share.to_free)} of the Nix store.")
    if share.in_use:
        print(f"{size_in_words(share.in_use)} stays: the seed, another project or a running program holds it too.")
    if share.behind_garbage:
        print(f"{size_in_words(share.behind_garbage)} stays until `nix-collect-garbage`: other garbage refers to it.")
    return 0
