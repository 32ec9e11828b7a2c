"""Two plain machines with Ray on them. Network namespaces, cabled to each other alone, stand in for them."""

import os
import secrets
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from support.nix import ROOT
from support.podman import PODMAN, RUN_OPTIONS, podman
from support.process import run
from support.waiting import wait_for

EXAMPLES = ROOT / "examples"
ADDRESSES = {"head": "10.76.0.1", "worker": "10.76.0.2"}


@dataclass
class Machine:
    name: str
    namespace: int

    @property
    def container(self):
        return f"rayflake-{self.name}-{os.getpid()}"

    def on_host(self, *command, **options):
        return run("nsenter", "--net", f"--target={self.namespace}", *command, **options)

    def run(self, *command, **options):
        # A container on "the host's network" has no namespace to enter: `podman exec` stays in its caller's.
        return self.on_host(*PODMAN, "exec", "--interactive", self.container, *command, **options)

    def is_healthy(self):
        return self.on_host("curl", "--fail", "http://localhost:52365/api/healthz", check=False).returncode == 0


def _new_machine(name, cleanup):
    # The namespace lasts until this process's input closes.
    command = ["unshare", "--net", "bash", "-c", "echo started; exec cat"]
    holder = cleanup.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
    assert holder.stdout.readline(), "could not make a network namespace: this needs root"
    return Machine(name, holder.pid)


@contextmanager
def two_machines(image, folder):
    """Both are started by the script that the OpenTofu examples run at boot."""
    engine = folder / "podman"
    engine.write_text(f'#!/bin/sh\nexec {" ".join(PODMAN)} "$@"\n')
    engine.chmod(0o755)
    settings = {"ENGINE": str(engine), "IMAGE": image, "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    options = [*RUN_OPTIONS, f"--volume={EXAMPLES}:/workspace/examples:ro"]
    options += [f"--add-host={name}:{address}" for name, address in ADDRESSES.items()]

    with ExitStack() as cleanup:
        head, worker = (_new_machine(name, cleanup) for name in ADDRESSES)
        head.on_host("ip", "link", "add", "ens5", "type", "veth", "peer", "ens5", "netns", str(worker.namespace))
        for machine, joins in ((head, ""), (worker, ADDRESSES["head"])):
            machine.on_host("ip", "address", "add", f"{ADDRESSES[machine.name]}/24", "dev", "ens5")
            for interface in ("lo", "ens5"):
                machine.on_host("ip", "link", "set", interface, "up")
            cleanup.callback(podman, "rm", "--force", "--ignore", "--time=0", machine.container)
            machine.on_host(
                *("bash", EXAMPLES / "machines" / "start-node.sh", *options, f"--hostname={machine.name}"),
                env=os.environ | settings | {"CONTAINER": machine.container, "HEAD": joins},
            )
            entered = machine.run("readlink", "/proc/self/ns/net").stdout.strip()
            assert entered == str(Path(f"/proc/{machine.namespace}/ns/net").readlink()), "Ray would have a route out"
        wait_for("Ray on both machines", lambda: head.is_healthy() and worker.is_healthy())
        yield head, worker
