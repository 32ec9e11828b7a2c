"""`rayflake completion SHELL`."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import shtab

from rayflake.cli import COMMANDS
from rayflake.model.kinds import KINDS
from rayflake_core.command_line import make_parser


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=["bash", "zsh"], help="the shell")


def _arguments_of(parser: argparse.ArgumentParser) -> Iterator[Any]:
    for argument in parser._actions:
        if isinstance(argument, argparse._SubParsersAction):
            for command in argument.choices.values():
                yield from _arguments_of(command)
        else:
            yield argument


def run(args: argparse.Namespace) -> int:
    parser = make_parser(COMMANDS, COMMANDS)
    # Told from what each argument declares, so that no other command imports shtab.
    for argument in _arguments_of(parser):
        if argument.metavar == "DIR":
            argument.complete = shtab.DIRECTORY
        elif argument.type is Path or argument.metavar in ("FILE", "IMAGE", "A", "B", "COMMAND", "PATH[:TARGET][:ro]"):
            argument.complete = shtab.FILE
        elif (argument.dest, argument.metavar) == ("image", "NAME"):
            argument.choices = list(KINDS)
        elif not argument.option_strings and not argument.choices:
            # With nothing to offer for an argument, zsh would complete no flag before it.
            argument.complete = {"zsh": "_guard '^-*' name"}
        # zsh would take what follows a colon for a command.
        if ":" in str(argument.metavar):
            argument.metavar = argument.dest.upper()
    print(shtab.complete(parser, args.shell))
    return 0
