"""The arguments that several commands share."""

import argparse
import sys
from pathlib import Path
from typing import Any

from rayflake.model.project_folder import find_project_folder
from rayflake.registry.reference import Reference, parse_reference


def current_project() -> Path:
    """The folder for a command that was given none."""
    folder = find_project_folder(Path())
    if folder == Path.cwd():
        return Path()
    print(f"Using the project in {folder}", file=sys.stderr)
    return folder


class _GivenOrFound(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, args: argparse.Namespace, given: Any, flag: Any = None) -> None:
        setattr(args, self.dest, given or current_project())


def add_folder(parser: argparse.ArgumentParser) -> None:
    meaning = "the project (default: the one that the current folder is in)"
    parser.add_argument("folder", metavar="DIR", type=Path, nargs="?", action=_GivenOrFound, help=meaning)


def add_variant(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--variant", metavar="NAME", help="lay [tool.rayflake.variant.NAME] over the project's settings"
    )


def add_image(parser: argparse.ArgumentParser) -> None:
    add_variant(parser)
    parser.add_argument("--image", metavar="NAME", default="eks", help="eks (the default), ec2, eks-efa or ec2-efa")


def _repository(text: str) -> Reference:
    if (reference := parse_reference(text.removeprefix("docker://"))) is None:
        raise argparse.ArgumentTypeError(f"{text!r} is no repository, such as registry.example.com/ml/train")
    return reference


def add_reuse(parser: argparse._ActionsContainer, meaning: str) -> None:
    parser.add_argument("--reuse", metavar="REF", type=_repository, action="append", default=[], help=meaning)


def add_sign_layers(parser: argparse.ArgumentParser) -> None:
    meaning = "cosign's private key, so that others can reuse the layers"
    parser.add_argument("--sign-layers", metavar="KEY", help=meaning)


def add_reuse_key(parser: argparse.ArgumentParser) -> None:
    meaning = "cosign's public key that must have signed what --reuse finds; repeatable"
    parser.add_argument("--reuse-key", metavar="KEY", action="append", default=[], help=meaning)
