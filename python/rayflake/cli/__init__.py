"""The command line: a module for each command."""

import atexit
import gc
import sys
from collections.abc import Sequence

from rayflake_core.command_line import Command, run_command
from rayflake_node.commands import COMMANDS as NODE_COMMANDS

_OBJECTS_BETWEEN_COLLECTIONS = 100_000
_SUMMARIES = {
    "init": "make a project that starts from the stock image",
    "lock": "bring a project's locks up to date",
    "plan": "say what a project's image would hold, without building it",
    "fetch": "download a project's packages with your own mirrors and credentials",
    "build": "build a project's image",
    "run": "run a command, a shell or JupyterLab in a project's image",
    "submit": "run a command on a Ray cluster, with the project as it is now",
    "status": "say what a job is waiting for, or how it ended",
    "logs": "print a job's log",
    "stop": "end a job, and free its machines",
    "list": "show the project's jobs, newest first",
    "rerun": "run a job again, with its image, command and settings",
    "cluster": "start, replace or remove a cluster that stays up",
    "shell": "open a shell or run a command beside a job, with the job's code and variables",
    "dashboard": "open Ray's dashboard for a job or a cluster, on loopback",
    "download": "fetch what a job wrote to its output folder",
    "manifest": "write a deployment for KubeRay or `ray up`",
    "diff": "compare two images",
    "scan": "check an image's packages for known vulnerabilities",
    "release": "push, tag and sign an image",
    "upgrade": "move a project to this rayflake's stock pins, after showing what changes",
    "clean": "free what a project holds in the cache",
    "completion": "print the completion script for bash or zsh",
}
COMMANDS = {name: Command(f"{__name__}.{name}", summary) for name, summary in _SUMMARIES.items()} | NODE_COMMANDS


def main(argv: Sequence[str] | None = None) -> int:
    # Python would search the imported modules for garbage over and over, and once more as it ends.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    return run_command(COMMANDS, sys.argv[1:] if argv is None else argv)
