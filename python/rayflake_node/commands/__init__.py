"""The `rayflake` command of an image. The installed CLI has these commands too."""

import sys

from rayflake_core.command_line import Command, run_command

COMMANDS = {
    "doctor": Command(f"{__name__}.doctor", "check the GPUs, the network and the limits of this node or of a cluster"),
    "bench": Command(f"{__name__}.bench", "measure the network between Ray workers"),
    "debug": Command(f"{__name__}.debug", "attach pdb to a process of this node that waits at a breakpoint()"),
}


def main() -> int:
    arguments = sys.argv[1:]
    if arguments and arguments[0] not in COMMANDS and not arguments[0].startswith("-"):
        sys.exit(f"rayflake: an image has only {', '.join(COMMANDS)}. Run this where rayflake is installed.")
    return run_command(COMMANDS, arguments)
