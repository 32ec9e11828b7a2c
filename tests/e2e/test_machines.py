"""The ec2 image on plain machines."""

import json
import re
import shlex

import pytest

from support.documented import commands
from support.machines import ADDRESSES, two_machines
from support.process import run


@pytest.fixture(scope="module")
def machines(ec2_image, tmp_path_factory):
    with two_machines(ec2_image, tmp_path_factory.mktemp("machines")) as both:
        yield both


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


@pytest.mark.slow
def test_the_commands_of_the_docs_run_on_the_head(machines):
    head, _ = machines
    head.run("cp", "-r", "examples/ddp", "ddp")  # The docs' `docker cp`.
    typed = [shlex.split(line)[3:] for line in commands("docs/guides/machines.md", "docker exec ray ray")]
    assert len(typed) == 3
    for words in typed:
        result = head.run(*(word for word in words if word != "--gpu"), check=False)
        assert result.returncode == 0, result.stdout + result.stderr


def test_mpirun_crosses_over_ssh(machines, tmp_path):
    key = tmp_path / "cluster-key"
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    for machine in machines:
        machine.run("bash", "examples/mpi/start-sshd.sh", input=key.read_text())
        machine.run("mpicc", "examples/mpi/allreduce.c", "-o", "allreduce")
    output = machines[0].run("mpirun", f"--host={','.join(ADDRESSES.values())}", "/workspace/allreduce").stdout
    assert sorted(output.splitlines()) == ["rank 0 on head: sum 3", "rank 1 on worker: sum 3"]
