"""The command line: a module for each command, with `add_arguments(parser)` and `run(args)`."""

import argparse
import importlib
import io
import sys
from collections.abc import Collection, Sequence

from rayflake import __version__
from rayflake.errors import UserError

COMMANDS = {
    "init": "make a project that starts from the stock image",
    "lock": "bring a project's locks up to date",
    "plan": "say what a project's image would hold, without building it",
    "fetch": "download a project's packages with your own mirrors and credentials",
    "build": "build a project's image",
    "run": "run a command, a shell or JupyterLab in a project's image",
    "doctor": "check the GPUs, the network and the limits of this node or of a cluster",
    "bench": "measure the network between Ray workers",
    "manifest": "write a deployment for KubeRay or `ray up`",
    "diff": "compare two images",
    "scan": "check an image's packages for known vulnerabilities",
    "release": "push, tag and sign an image",
    "upgrade": "move a project to this rayflake's stock pins, after showing what changes",
    "clean": "free what a project holds in the Nix store",
    "completion": "print the completion script for bash or zsh",
}


def make_parser(chosen: Collection[str]) -> argparse.ArgumentParser:
    """It knows the arguments of the `chosen` commands alone."""
    parser = argparse.ArgumentParser(prog="rayflake", description="Reproducible Ray Train images.")
    parser.add_argument("--version", action="version", version=f"rayflake {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        # Only the chosen command is imported: an image lacks the libraries that the others need.
        if name in chosen:
            module = importlib.import_module(f"rayflake.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    return make_parser(argv[:1]).parse_args(argv)


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        args = _parse(sys.argv[1:] if argv is None else argv)
        return int(args.run(args))
    except UserError as error:
        problem = str(error)
    except OSError as error:
        problem = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except ModuleNotFoundError as error:
        problem = f"this command needs the Python package {error.name}, which is not installed here."
        if (error.name or "").startswith("rayflake."):
            problem = "in an image, only doctor, bench, manifest and diff work. Run this where rayflake is installed."
    except KeyboardInterrupt:
        return 130
    print(f"rayflake: {problem}", file=sys.stderr)
    return 1
