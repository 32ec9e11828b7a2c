"""examples/horovod, as a user's project."""

import json
import re

import pytest

from support.examples import follow_readme
from support.machines import ADDRESSES, two_machines
from support.nix import ROOT, copy_of, nix_build, rebuild
from support.podman import load, podman, run_in
from support.projects import changed_layers, manifest_digest, rayflake

# Horovod is compiled.
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = copy_of(ROOT / "examples/horovod", tmp_path_factory.mktemp("horovod") / "project")
    rayflake("build", folder, "--image=ec2", timeout=3600)
    return folder


@pytest.fixture(scope="module")
def image(project):
    reference = load(project / ".rayflake/ec2/oci", "localhost/rayflake-test:horovod")
    yield reference
    podman("rmi", reference)


def hosts_that_match_one_process(output):
    result = json.loads(re.search(r"finished: (.*)", output)[1])
    assert result["alone"][:4] == pytest.approx([1] * 4, abs=0.5)
    for worker in result["workers"]:
        assert worker["weights"] == pytest.approx(result["alone"], abs=1e-5)
    return [worker["host"] for worker in result["workers"]]


def test_it_shares_the_stock_layers(project):
    changed = changed_layers(nix_build("ec2-image.oci"), project / ".rayflake/ec2/oci")
    assert set(changed) == {"wheel-horovod", "code", "inventory"}


def test_two_workers_match_one_process(image):
    assert len(hosts_that_match_one_process(run_in(image, "python", "train.py").stdout)) == 2


def test_the_readmes_commands_train(cli, project):
    try:
        assert len(hosts_that_match_one_process(follow_readme(cli, "horovod", project))) == 2
    finally:
        podman("rmi", "localhost/horovod-on-ray:eks", check=False)


def test_two_containers_match_one_process_with_no_ssh(image, tmp_path):
    with two_machines(image, tmp_path) as machines:
        output = machines[0].run("python", "train.py", "--hosts=2", "--workers-per-host=1").stdout
        assert all(machine.run("pgrep", "sshd", check=False).returncode == 1 for machine in machines)
    assert sorted(hosts_that_match_one_process(output)) == sorted(ADDRESSES)


def test_it_is_linked_to_the_one_nccl(image):
    script = """
import horovod.torch as hvd
print(bool(hvd.gloo_built()), bool(hvd.nccl_built()), bool(hvd.cuda_built()))
print(len({line.split()[-1] for line in open("/proc/self/maps") if "libnccl" in line}))
"""
    assert run_in(image, "python", "-c", script).stdout == "True True True\n1\n"


def test_it_builds_to_the_same_digest_twice(project, tmp_path):
    rebuild(project, "ec2", "horovod-0.28.1-wheel", "layer-wheel-horovod")
    again = rayflake("build", copy_of(project, tmp_path / "elsewhere"), "--image=ec2").stdout
    assert again == f"horovod-on-ray@{manifest_digest(project / '.rayflake/ec2/oci')}\n"
