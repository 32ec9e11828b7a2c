"""The stock image under the real KubeRay operator: the examples, the benchmark and a hung rank, which need torch.

Set RAYFLAKE_E2E_IMAGE_STORE to a folder to keep the unpacked image between runs.
"""

import json
import re
import shutil

import huggingface_hub
import pytest

from support.kubernetes import kuberay, training
from support.kubernetes.ray_cluster import Deployment
from support.kubernetes.services import S3
from support.kubernetes.submitter import Submitter
from support.kubernetes.training import ACCESS, SIZE, STEPS
from support.nix import ROOT, nix_build
from support.projects import small_project

pytestmark = [pytest.mark.slow, pytest.mark.stock, pytest.mark.kuberay]


def fine_tune(name):
    return (
        "python /data/examples/lora/train.py --model /data/model --data /data/lines.txt "
        f"--storage s3://{S3.BUCKET} --name {name} --steps {STEPS} --checkpoint-every 5 --batch-size 1 --length 24"
    )


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    """One of its own, so that the unpacked image leaves the disk with it."""
    with kuberay.node_with_kuberay(tmp_path_factory.mktemp("node")) as node:
        yield node


@pytest.fixture(scope="module")
def image(node):
    reference = node.push(f"oci:{nix_build('eks-image.oci')}", "rayflake")
    node.pull(reference)
    return reference


@pytest.fixture(scope="module")
def s3(node):
    return S3(node)


@pytest.fixture(scope="module")
def data(node, s3):
    """The examples, the model and some English. Pods have no route to Hugging Face."""
    folder = training.give_access(node, s3)
    model = huggingface_hub.snapshot_download(
        "distilbert/distilgpt2", allow_patterns=["config.json", "model.safetensors", "tokenizer*.json"]
    )
    shutil.copytree(model, folder / "model", copy_function=shutil.copyfile)
    shutil.copytree(ROOT / "examples", folder / "examples")
    shutil.copyfile(ROOT / "LICENSE", folder / "lines.txt")
    shutil.copyfile(ROOT / "tests/support/hangs/train.py", folder / "hangs.py")


@pytest.fixture
def cluster(node, image, data):
    cluster = Deployment(node, "raycluster", "shared", f"--image={image}", *SIZE, *ACCESS, "--max-workers=3")
    try:
        cluster.wait_until_ready(workers=2)
        yield cluster
    finally:
        cluster.delete()


def test_status_names_the_rank_and_the_pod_that_a_submitted_job_waits_for(node, image, data, tmp_path):
    user = Submitter(node, "default", small_project(tmp_path / "project"), tmp_path)
    submit = "submit", "--name=hangs", f"--image={image}", *SIZE, *ACCESS, "--", "python", "/data/hangs.py", "stuck"
    user.connect()
    try:
        with user.following(*submit) as job:
            job.wait_for("rank 2 trains", "stdout")
            shown = user.rayflake("status", "hangs", check=True).stdout
            pod = re.search(r"The job hangs: rank 2 on (hangs-\S+-worker-\w+) is stuck in its own code", shown)
            assert pod, shown
            assert "in load_batch" in shown
            # py-spy reads a rank that can't answer, in a pod that has no capability.
            pid = re.search(r"Rank 2 \(pid (\d+)\)", shown)[1]
            assert "load_batch" in node.kubectl("exec", pod[1], "--", "py-spy", "dump", f"--pid={pid}").stdout
            user.rayflake("stop", "hangs", check=True)
            assert job.finish() == 1
    finally:
        user.disconnect()
        node.kubectl("delete", "rayjob", "hangs", "--ignore-not-found")
        node.kubectl("delete", "pods", "--now", "--selector=app.kubernetes.io/instance=hangs")


def test_bench_runs_across_the_worker_pods(cluster):
    report = json.loads(cluster.on_head("rayflake", "bench", "allreduce", "--json").stdout)
    assert report["ok"]
    assert sorted(report["nodes"]) == sorted(cluster.ready_pods("worker"))


def test_the_lora_example_trains_in_two_pods_and_ends_the_same_after_losing_them(node, cluster, s3):
    pods = cluster.ready_pods("worker")
    log = cluster.submit(fine_tune("undisturbed")).finish()
    training.assert_trained_in(pods, log, s3, "adapter_model.safetensors")
    training.assert_survives_deletions(node, cluster.submit(fine_tune("disturbed")), log)


def test_an_elastic_run_starts_small_grows_the_cluster_and_keeps_two_checkpoints(cluster, s3):
    # Each worker fills a pod, and the cluster has two.
    log = cluster.submit(
        f"python /data/examples/elastic/train.py --storage s3://{S3.BUCKET} --name elastic "
        "--cpus 2 --min-workers 1 --max-workers 3 --epochs 3"
    ).finish()
    assert len(set(re.findall(r"rank \d of 2 on (shared-workers-[\w-]+)", log))) == 2, log
    kept = [name for name in s3.files() if re.fullmatch(r"elastic/.*\.pt", name)]
    assert kept == ["elastic/epoch-2/state.pt", "elastic/epoch-3/state.pt"]
    cluster.wait_until_ready(workers=3)
