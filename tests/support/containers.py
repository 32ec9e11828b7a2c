"""Containers that keep running while a test works in them. They have no route out."""

import secrets
from contextlib import contextmanager
from dataclasses import dataclass

from support.podman import RUN_OPTIONS, podman


@dataclass(frozen=True)
class Container:
    name: str

    def run(self, *command, **options):
        return podman("exec", self.name, *command, **options)

    def bash(self, script):
        return self.run("bash", "-euo", "pipefail", "-c", script).stdout.strip()

    def eventually(self, script):
        return self.bash(f"for _ in $(seq 600); do {script} && exit; sleep 0.2; done; exit 1")

    @property
    def pid(self):
        return podman("inspect", "--format={{.State.Pid}}", self.name).stdout.strip()


@contextmanager
def running(image, *command, options=(), network="none"):
    name = f"rayflake-test-{secrets.token_hex(4)}"
    try:
        podman("run", "--detach", f"--name={name}", f"--network={network}", *RUN_OPTIONS, *options, image, *command)
        yield Container(name)
    finally:
        podman("rm", "--force", "--time=0", name, check=False)
