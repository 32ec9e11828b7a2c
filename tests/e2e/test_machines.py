"""The ec2 image on plain machines. Two network namespaces, cabled to each other alone, stand in for them."""

import json
import os
import re
import secrets
import subprocess
from contextlib import ExitStack
from dataclasses import dataclass

import pytest

from support.nix import ROOT
from support.podman import RUN_OPTIONS, podman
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
        return podman("exec", "--interactive", self.container, *command, **options)

    def is_healthy(self):
        return self.on_host("curl", "--fail", "http://localhost:52365/api/healthz", check=False).returncode == 0


def new_machine(name, cleanup):
    # The namespace lasts until this process's input closes.
    command = ["unshare", "--net", "bash", "-c", "echo started; exec cat"]
    holder = cleanup.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
    assert holder.stdout.readline(), "could not make a network namespace: this needs root"
    return Machine(name, holder.pid)


@pytest.fixture(scope="module")
def machines(ec2_image, tmp_path_factory):
    """Both are started by the script that the OpenTofu examples run at boot."""
    engine = tmp_path_factory.mktemp("engine") / "podman"
    engine.write_text('#!/bin/sh\nexec podman --runtime=runc "$@"\n')
    engine.chmod(0o755)
    settings = {"ENGINE": str(engine), "IMAGE": ec2_image, "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    options = [*RUN_OPTIONS, f"--volume={EXAMPLES}:/workspace/examples:ro"]
    options += [f"--add-host={name}:{address}" for name, address in ADDRESSES.items()]

    with ExitStack() as cleanup:
        head, worker = (new_machine(name, cleanup) for name in ADDRESSES)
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
        wait_for("Ray on both machines", lambda: head.is_healthy() and worker.is_healthy())
        yield head, worker


def test_a_submitted_ddp_job_trains_on_both(machines):
    head, _ = machines
    log = head.run("ray", "job", "submit", "--working-dir=examples/ddp", "--", "python", "train.py", timeout=900).stdout
    lines = {host: line for host, *line in re.findall(r"rank \d on (\w+): y = (\S+) x (\S+)", log)}
    assert set(lines) == set(ADDRESSES), log
    assert lines["head"] == lines["worker"]
    assert [float(number) for number in lines["head"]] == pytest.approx([3, -2], abs=0.02)


def test_doctor_checks_both(machines):
    report = json.loads(machines[0].run("rayflake", "doctor", "--address=auto", "--json").stdout)
    assert report["ok"]
    assert {node["name"]: node["address"] for node in report["nodes"]} == ADDRESSES


def test_bench_runs_across_both(machines):
    report = json.loads(machines[0].run("rayflake", "bench", "allreduce", "--json").stdout)
    assert report["ok"]
    assert sorted(report["nodes"]) == sorted(ADDRESSES)


def test_mpirun_crosses_over_ssh(machines, tmp_path):
    key = tmp_path / "cluster-key"
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    for machine in machines:
        machine.run("bash", "examples/mpi/start-sshd.sh", input=key.read_text())
        machine.run("mpicc", "examples/mpi/allreduce.c", "-o", "allreduce")
    output = machines[0].run("mpirun", f"--host={','.join(ADDRESSES.values())}", "/workspace/allreduce").stdout
    assert sorted(output.splitlines()) == ["rank 0 on head: sum 3", "rank 1 on worker: sum 3"]
