"""Running syft, grype, cosign and the commands that start them where they have no route out."""

import subprocess
import sys
import time
from contextlib import contextmanager

from support import process
from support.registry import registry_command

OWN_NETWORK = ("unshare", "--net")
_PORT = 5000
REGISTRY = f"127.0.0.1:{_PORT}"


def run(*command, network=OWN_NETWORK, **options):
    return process.run(*network, *command, **options)


def rayflake(*arguments, **options):
    return run(sys.executable, "-m", "rayflake", *arguments, **options)


@contextmanager
def network_with_registry(folder):
    """Yields a `network` for `run` that holds nothing but REGISTRY, which logs its requests to `folder`/log."""
    serve = [*OWN_NETWORK, "sh", "-c", 'ip link set lo up && exec "$@"', "-", *registry_command(folder, _PORT)]
    with (folder / "log").open("w") as log, subprocess.Popen(serve, cwd=folder, stdout=log, stderr=log) as server:
        try:
            deadline = time.monotonic() + 60
            while "listening on" not in (said := (folder / "log").read_text()):
                assert server.poll() is None and time.monotonic() < deadline, said
                time.sleep(0.05)
            yield ("nsenter", f"--net=/proc/{server.pid}/ns/net")
        finally:
            server.kill()
