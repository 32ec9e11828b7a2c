"""`rayflake clean`."""

import argparse

from rayflake.cli.arguments import add_folder
from rayflake.image.layouts import remove_builds
from rayflake.image.local_cache import local_cache
from rayflake.jobs.slurm.clean import free_bases, slurm_folders
from rayflake.model.project import STATE_FOLDER
from rayflake.model.project_folder import is_project
from rayflake.run.loaded_images import remove_loaded_images
from rayflake.supply_chain.diff.text import size_in_words
from rayflake_core.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folder(parser)
    parser.add_argument("--dry-run", action="store_true", help="say how much it would free, and free nothing")


def run(args: argparse.Namespace) -> int:
    folder, cache = args.folder.resolve(), local_cache()
    if not (is_project(folder) or (folder / STATE_FOLDER).is_dir()):
        raise UserError(f"{folder} is no project, and has no builds in {STATE_FOLDER}. Name the project's folder.")
    has_run = any(any((folder / STATE_FOLDER).glob(each)) for each in ("run", "variants/*/run"))
    for image in [] if args.dry_run or not has_run else remove_loaded_images(folder):
        print(f"Removed {image}, which `rayflake run` had loaded.")
    held_in_nix = not args.dry_run and remove_builds(folder / STATE_FOLDER)
    freed, left = cache.free(folder / STATE_FOLDER, dry_run=args.dry_run)
    print(f"{'Would free' if args.dry_run else 'Freed'} {size_in_words(freed)} of {cache.folder}.")
    if left:
        print(f"{size_in_words(left)} stays: another project's last build or a running one uses it.")
    for shared in slurm_folders(folder):
        freed, left = free_bases(shared, dry_run=args.dry_run)
        print(f"{'Would free' if args.dry_run else 'Freed'} {size_in_words(freed)} of {shared}.")
        if left:
            print(f"{size_in_words(left)} stays: a job in Slurm's queue needs it.")
    if held_in_nix:
        print("`nix-collect-garbage` now frees what the project held in the Nix store.")
    return 0
