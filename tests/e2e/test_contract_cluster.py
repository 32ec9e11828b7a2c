"""Two containers as two Ray nodes, joined by one veth pair: KubeRay's helpers, the doctor and the benchmark."""

import json
import secrets

import pytest

from support.containers import running
from support.podman import RUN_OPTIONS, podman
from support.process import run

ADDRESSES = {"head": "10.200.0.1", "worker": "10.200.0.2"}
GCS = f"{ADDRESSES['head']}:6379"
SHARED_OPTIONS = (f"--env=RAY_AUTH_TOKEN={secrets.token_hex()}", "--env=RAY_worker_niceness=0")
NODE_OPTIONS = (*SHARED_OPTIONS, *(f"--add-host={name}:{address}" for name, address in ADDRESSES.items()))
RAY_START = "ulimit -n 16384; ray start --num-cpus=1 --object-store-memory=80000000"


@pytest.fixture(scope="module")
def head(eks_image, ec2_image):
    """The head is eks on a read-only root, and the worker is ec2 under an unknown id.

    Ray admits a node only if its Python and Ray versions are the head's.
    """
    head_options = (*NODE_OPTIONS, "--hostname=head", "--shm-size=1g", "--read-only")
    worker_options = (*NODE_OPTIONS, "--hostname=worker", "--shm-size=256m", "--user=4321:4321", "--passwd=false")
    with (
        running(eks_image, "sleep", "infinity", options=head_options) as head,
        running(ec2_image, options=worker_options) as worker,
    ):
        run("ip", "link", "add", "ens5", "netns", head.pid, "type", "veth", "peer", "name", "ens5", "netns", worker.pid)
        for container, address in zip((head, worker), ADDRESSES.values(), strict=True):
            commands = f"address add {address}/24 dev ens5\nlink set ens5 up\n"
            run("nsenter", "--net", "--target", container.pid, "ip", "-batch", "-", input=commands)
        head.run("/bin/bash", "-c", "--", f"{RAY_START} --head --node-ip-address={ADDRESSES['head']}")
        worker.run("/bin/bash", "-lc", "--", f"{RAY_START} --address={GCS} --node-ip-address={ADDRESSES['worker']}")
        yield head


def beside(head, image, memory, *command, **options):
    """Run in a container of the head's pod, with no swap."""
    limits = (f"--memory={memory}", f"--memory-swap={memory}")
    network = f"--network=container:{head.name}"
    return podman("run", "--rm", network, *RUN_OPTIONS, *SHARED_OPTIONS, *limits, image, *command, **options)


def test_hostname_knows_the_nodes_address(head):
    assert head.bash("hostname; hostname -i; hostname -I").split() == ["head", ADDRESSES["head"], ADDRESSES["head"]]


def test_the_health_check_fits_in_256_mib(head, eks_image):
    beside(head, eks_image, "256m", "ray", "health-check", "--address", GCS)


def test_the_autoscaler_starts_in_512_mib(head, eks_image):
    # With no Kubernetes here, it gets as far as reading its service account.
    command = ["ray", "kuberay-autoscaler", "--cluster-name=a", "--cluster-namespace=b", f"--gcs-address={GCS}"]
    result = beside(head, eks_image, "512m", *command, check=False)
    assert "/var/run/secrets/kubernetes.io/serviceaccount" in result.stdout + result.stderr


def test_the_submitter_fits_in_1_gib_and_the_doctor_names_the_nodes_that_differ(head, eks_image):
    script = """
        export RAY_ADDRESS=http://127.0.0.1:8265
        ray job submit --submission-id doctor -- rayflake doctor --address auto >/dev/null
        ray job status doctor; ray job logs doctor
    """
    output = beside(head, eks_image, "1g", "bash", "-ec", script).stdout
    assert "succeeded" in output
    assert "head (image eks)" in output
    assert "worker (image ec2)" in output
    assert [line for line in output.splitlines() if " differs on " in line] == ["shm differs on head, worker"]


def test_the_doctor_holds_every_node_to_a_requirement(head):
    result = head.run("rayflake", "doctor", f"--address={GCS}", "--require=gpu", "--json", check=False)
    nodes = json.loads(result.stdout)["nodes"]
    assert result.returncode == 1
    assert {node["name"]: node["address"] for node in nodes} == ADDRESSES
    for node in nodes:
        assert {check["name"] for check in node["checks"] if check["status"] == "fail"} == {"driver", "gpu"}


def test_the_benchmark_runs_on_two_workers_with_gloo(head):
    result = head.run("rayflake", "bench", "allreduce", "--workers=2", "--pairwise", "--min-busbw=0", "--json")
    report = json.loads(result.stdout)
    assert (report["ok"], report["backend"], report["transports"]) == (True, "gloo", ["TCP"])
    assert report["nodes"] == report["pairs"][0]["nodes"] == ["head", "worker"]
    assert [row["bytes"] for row in report["sizes"]] == [1024 * 4**power for power in range(8)]
    for row in report["sizes"]:
        assert row["wrong"] == 0
        assert row["busbw"] == row["algbw"] == pytest.approx(row["bytes"] / row["seconds"] / 1e9)


def test_the_benchmark_is_a_gate(head):
    result = head.run("rayflake", "bench", "allreduce", "--min-busbw=100000", check=False)
    assert result.returncode == 1
    assert "busbw (GB/s)" in result.stdout
    assert "below --min-busbw 100000" in result.stderr
