"""Becoming the engine's client, so that the terminal, signals and the exit status need no passing on."""

import json
import os
import secrets
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import NoReturn

from rayflake.run.engine import Engine

# `--rm` is not enough: a container outlives a client that is killed, or whose output is closed.
_AFTER_THE_CLIENT = """
import contextlib, json, os, subprocess, sys, time
while os.getppid() == int(sys.argv[1]):
    time.sleep(0.2)
subprocess.call(sys.argv[3:])
for link, target in json.loads(sys.argv[2]).items():
    with contextlib.suppress(OSError):
        os.symlink(target, link)
"""


def launch(
    engine: Engine, arguments: Sequence[str], variables: Mapping[str, str], links: Mapping[str, str]
) -> NoReturn:
    """Each of the `links` is made again at the end, if nothing has its name by then."""
    name = f"rayflake-run-{secrets.token_hex(6)}"
    removal = engine.program, "rm", "--force", name
    subprocess.Popen(
        [sys.executable, "-IS", "-c", _AFTER_THE_CLIENT, str(os.getpid()), json.dumps(links), *removal],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        start_new_session=True,
    )
    sys.stdout.flush()
    # Python ignores it, and the client would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execvpe(engine.program, [engine.program, "run", f"--name={name}", *arguments], {**os.environ, **variables})
