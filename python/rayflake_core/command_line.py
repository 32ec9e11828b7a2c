"""Starting a command. Each is a module with `add_arguments(parser)` and `run(args)`."""

import argparse
import importlib
import io
import os
import signal
import sys
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from rayflake_core.errors import UserError
from rayflake_core.signals import ending_children_on_signals

VERSION = "0.1.0"


class Command(NamedTuple):
    module: str
    summary: str


def make_parser(commands: Mapping[str, Command], chosen: Collection[str]) -> argparse.ArgumentParser:
    """Only the `chosen` commands are imported, so it knows their arguments alone."""
    parser = argparse.ArgumentParser(prog="rayflake", description="Reproducible Ray Train images.")
    parser.add_argument("--version", action="version", version=f"rayflake {VERSION}")
    parsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, command in commands.items():
        own = parsers.add_parser(name, help=command.summary, description=command.summary)
        if name in chosen:
            module = importlib.import_module(command.module)
            module.add_arguments(own)
            own.set_defaults(run=module.run)
    return parser


def run_command(commands: Mapping[str, Command], argv: Sequence[str]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        args = make_parser(commands, argv[:1]).parse_args(argv)
        with ending_children_on_signals():
            try:
                return int(args.run(args))
            finally:
                sys.stdout.flush()
    except UserError as error:
        problem = str(error)
    except BrokenPipeError:
        # The reader has all that it wants, as `head` does. Python would try the pipe again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        problem = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except ModuleNotFoundError as error:
        problem = f"this command needs the Python package {error.name}, which is not installed here."
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    print(f"rayflake: {problem}", file=sys.stderr)
    return 1
