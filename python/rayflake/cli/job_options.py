"""The flags that describe a job or a cluster."""

import argparse
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from rayflake.cli.arguments import add_reuse, add_reuse_key, add_sign_layers, add_variant
from rayflake.jobs.manifests.choices import SLURM_TABLE, TABLE
from rayflake.jobs.manifests.options import KINDS, MANIFEST_KEYS, OPTIONS, SLURM, SLURM_KEYS, Form, Option, in_words
from rayflake.jobs.wanted_image import ImageFlags

IMAGE_HELP = "the kind to build, such as eks-efa, or an image to run as it is (default: the kind last pushed)"


def add_option(section: argparse._ActionsContainer, option: Option) -> None:
    how: dict[str, Any] = {"metavar": option.metavar}
    if option.form is Form.SWITCH:
        # With a --no- form, so that a flag can undo the table's `true`.
        how = {"action": argparse.BooleanOptionalAction}
    elif option.form is Form.COUNT:
        how["type"] = int
    elif option.form is not Form.TEXT:
        how["action"] = "append"
    section.add_argument(option.flag, help=option.help, **how)


def add_all_options(parser: argparse.ArgumentParser) -> None:
    sections: dict[tuple[str, ...], argparse._ActionsContainer] = {KINDS: parser}
    for option in (option for option in OPTIONS.values() if set(option.kinds) <= set(KINDS)):
        if option.kinds not in sections:
            sections[option.kinds] = parser.add_argument_group(in_words(option.kinds))
        add_option(sections[option.kinds], option)


def add_options_of(
    parser: argparse.ArgumentParser, kind: str, own_help: Mapping[str, str], without: Collection[str] = ()
) -> None:
    section = parser.add_argument_group(f"as for `rayflake manifest {kind}`", f"Each is also a key of [{TABLE}].")
    for option in (option for option in OPTIONS.values() if kind in option.kinds and option.key not in without):
        add_option(section, replace(option, help=own_help.get(option.key, option.help)))


def add_slurm_options(parser: argparse.ArgumentParser) -> None:
    shared = in_words(tuple(OPTIONS[key].flag for key in SLURM_KEYS if key in MANIFEST_KEYS))
    section = parser.add_argument_group("slurm", f"Slurm also takes {shared}. Each is a key of [{SLURM_TABLE}].")
    for option in (option for option in OPTIONS.values() if SLURM in option.kinds):
        add_option(section, option)


def flags_in(args: argparse.Namespace) -> dict[str, Any]:
    """Those that were given, by their key."""
    typed = {key: getattr(args, key.replace("-", "_"), None) for key in OPTIONS}
    return {key: value for key, value in typed.items() if value is not None}


def add_project_and_push(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--project", metavar="DIR", type=Path, help="the project (default: the nearest above)")
    add_variant(parser)
    parser.add_argument("--to", metavar="DEST", help="docker://REGISTRY/NAME (default: where the project last pushed)")
    add_reuse(parser, "look for signed layers in this repository too; repeatable")
    add_reuse_key(parser)
    add_sign_layers(parser)


def image_flags_in(args: argparse.Namespace) -> ImageFlags:
    return ImageFlags(args.image, args.to, tuple(args.reuse), tuple(args.reuse_key), args.sign_layers)
