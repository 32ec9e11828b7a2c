"""`rayflake submit`, `status`, `logs` and `stop` under the real KubeRay and Kueue, with a namespace's rights."""

import json
import os
import re
import signal

import pytest

from support.kubernetes import kueue
from support.kubernetes.node import NAME, REGISTRY
from support.kubernetes.ray_cluster import Deployment
from support.kubernetes.shared_cluster import ray_project, shared_cluster
from support.kubernetes.submitter import Submitter
from support.projects import assert_refused, rayflake, small_project, write_files

pytestmark = [pytest.mark.slow, pytest.mark.kuberay]

TABLE = """
[tool.rayflake.manifest]
head-cpu = 1
head-memory = "4Gi"
workers = 1
cpus = 2
memory = "2Gi"
"""
TRAIN = """
import sys, time
import numpy as np
import ray.train
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

def train(config):
    rank, x, weight = ray.train.get_context().get_world_rank(), np.linspace(-1, 1, 9), 0
    for _ in range(100):
        weight -= 0.5 * np.mean((weight * x - 3 * x) * x)
    print(f"rank {rank} learnt {weight:.2f}")
    time.sleep(2)
    if rank == 1 and config["case"] == ["fail"]:
        raise ValueError("a batch is empty")
    hoard = []
    while config["case"] == ["hoard"]:
        hoard.append(np.ones(2**22))
        time.sleep(0.2)

DataParallelTrainer(
    train,
    train_loop_config={"case": sys.argv[1:]},
    scaling_config=ray.train.ScalingConfig(num_workers=2),
    run_config=ray.train.RunConfig(storage_path="/tmp/runs"),
).fit()
"""
COUNT = "import time\nfor number in range(200):\n    print('same' if number % 2 else number); time.sleep(0.2)"
COUNTED = [f"{'same' if number % 2 else number}" for number in range(200)]
TEAM = "--namespace=vision"
TO = f"--to=docker://{REGISTRY}/trainer"


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with shared_cluster(tmp_path_factory.mktemp("node")) as node:
        node.add_namespace("vision")
        yield node


@pytest.fixture(scope="module")
def user(node, tmp_path_factory):
    files = {"train.py": TRAIN, "count.py": COUNT}
    project = ray_project(tmp_path_factory.mktemp("project"), TABLE, files, extras="default,train")
    # The downloads need a route out, and Ray must have none.
    rayflake("fetch", project, timeout=3600)
    user = Submitter(node, "vision", project, tmp_path_factory.mktemp("user"))
    user.connect()
    yield user
    user.disconnect()


@pytest.fixture(autouse=True)
def tidy_namespace(node):
    yield
    node.kubectl("delete", "rayjobs,rayclusters,resourcequotas", "--all", TEAM)
    node.kubectl("delete", "pods", "--all", "--now", TEAM)


def wait_until_freed(node):
    def pods_left():
        return [pod for pod in node.get("pods", TEAM)["items"] if pod["status"]["phase"] not in ("Succeeded", "Failed")]

    node.wait_for("the job's pods to go", lambda: not node.get("rayclusters", TEAM)["items"] and not pods_left())


def kinds(user, name):
    return {reason["kind"] for reason in json.loads(user.rayflake("status", name, "--json").stdout)["reasons"]}


def test_a_job_waits_for_its_quota_and_its_image_trains_and_is_known_afterwards(node, user, tmp_path):
    kueue.set_queue(node, "training", "vision", {"cpu": "1", "memory": "64Gi"})
    with user.following("submit", TO, "--name=tune", "--queue=training", "--", "python", "train.py") as job:
        job.wait_for("insufficient quota for cpu")
        assert kinds(user, "tune") == {"quota"}
        kueue.set_queue(node, "training", "vision", {"cpu": "16", "memory": "64Gi"})
        assert job.finish() == 0
        log, said = job.read("stdout"), job.read("stderr")
    assert "learnt 3.00" in log
    assert re.search(r"Waiting for a node to pull the image, which is up to \d+ MB", said)
    [image] = set(re.findall(rf"{REGISTRY}/trainer@sha256:\w+", said))

    wait_until_freed(node)
    elsewhere = {"XDG_STATE_HOME": str(tmp_path)}
    assert user.rayflake("status", "tune", variables=elsewhere).stdout.startswith("The job tune succeeded.\nImage: ")
    assert user.rayflake("logs", "tune", variables=elsewhere).stdout == log
    node.kubectl("delete", "rayjob", "tune", TEAM)
    assert image in user.rayflake("status", "tune").stdout
    assert user.rayflake("logs", "tune").stdout == log
    assert_refused(user.rayflake("status", "tune", variables=elsewhere), "can't be found")


def test_a_failed_job_shows_the_failed_workers_last_lines(user, tmp_path):
    result = user.rayflake("submit", TO, "--json", "--env=RAY_DEDUP_LOGS=0", "--", "python", "train.py", "fail")
    report = json.loads(result.stdout)
    assert (result.returncode, report["state"], report["exitCode"]) == (1, "failed", 1)
    assert report["lastLinesOf"].startswith("rank 1 ")
    assert "rank 1 learnt 3.00" in report["lastLines"] or "ValueError: a batch is empty" in report["lastLines"]
    later = user.rayflake("status", report["name"], "--json", variables={"XDG_STATE_HOME": str(tmp_path)})
    assert json.loads(later.stdout) == report


@pytest.mark.parametrize(("monitor_ms", "words"), [(250, "Ray killed a worker"), (0, "ran out of memory, at 2Gi")])
def test_a_worker_that_is_killed_for_memory(user, monitor_ms, words):
    """Without Ray's monitor, the kernel does it."""
    monitor = f"--env=RAY_memory_monitor_refresh_ms={monitor_ms}", "--env=RAY_memory_usage_threshold=0.7"
    result = user.rayflake("submit", TO, "--json", *monitor, "--", "python", "train.py", "hoard")
    assert result.returncode == 1
    [reason] = (each for each in json.loads(result.stdout)["reasons"] if each["kind"] == "out-of-memory")
    assert words in reason["text"]
    assert "--memory" in reason["advice"]


def test_a_lost_connection_loses_no_line_and_ctrl_c_leaves_the_job_running(node, user):
    with user.following("submit", TO, "--name=count", "--", "sh", "-c", "python count.py; sleep 600") as job:
        job.wait_for("\n20\n", "stdout")
        user.disconnect()
        try:
            job.wait_for("The connection to Kubernetes is lost")
        finally:
            user.connect()
        job.wait_for("198\nsame\n", "stdout")
        os.killpg(job.process.pid, signal.SIGINT)
        assert job.finish() == 130
        assert job.read("stdout").splitlines() == COUNTED
        assert "`rayflake stop count` ends it" in job.read("stderr")
    assert user.rayflake("status", "count").stdout.startswith("The job count is running.")
    user.rayflake("stop", "count", check=True)
    wait_until_freed(node)
    assert user.rayflake("status", "count").stdout.startswith("The job count was stopped.")
    assert user.rayflake("logs", "count").stdout.splitlines()[:200] == COUNTED


def waits(user, options, words, kind):
    with user.following("submit", TO, "--name=waits", *options, "--", "true") as job:
        job.wait_for(words)
        assert kind in kinds(user, "waits")
        user.rayflake("stop", "waits", check=True)
        assert job.finish() == 1
        assert "The job waits was stopped." in job.read("stderr")


def test_it_waits_for_a_node_that_fits(user):
    waits(user, ["--node-selectors=pool=gpu"], "didn't match Pod's node affinity/selector", "no-node")


def test_it_waits_for_a_taint(node, user):
    node.kubectl("taint", "node", NAME, "team=other:NoSchedule")
    try:
        waits(user, [], "submit with --toleration", "taint")
    finally:
        node.kubectl("taint", "node", NAME, "team-")


def test_it_waits_for_a_claims_volume(node, user):
    spec = {"accessModes": ["ReadWriteMany"], "storageClassName": "", "resources": {"requests": {"storage": "1Gi"}}}
    metadata = {"name": "unbound", "namespace": "vision"}
    node.apply_objects({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec})
    waits(user, ["--volume=unbound:/data"], "why it has no volume", "unbound-claim")


def test_it_waits_for_the_namespaces_quota(node, user):
    node.kubectl("create", "quota", "few", "--hard=pods=0", TEAM)
    waits(user, [], "ResourceQuota `few`", "quota")


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--env-from-secret=absent", "no Secret `absent`"),
        ("--volume=absent:/data", "no claim `absent`"),
        ("--service-account=absent", "no service account `absent`"),
    ],
)
def test_what_the_namespace_lacks_stops_it_before_anything_is_made(node, user, option, words):
    assert_refused(user.rayflake("submit", TO, option, "--", "true"), words)
    assert node.get("rayjobs", TEAM)["items"] == []


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([f"--image={REGISTRY}/trainer:absent"], "A node can't pull the image"),
        ([TO, "--queue=absent"], "no queue `absent`"),
        ([TO, "--user=root"], "violates PodSecurity"),
    ],
)
def test_what_cannot_mend_itself_ends_the_job_and_frees_its_machines(node, user, options, words):
    result = user.rayflake("submit", *options, "--", "true")
    assert result.returncode == 1
    assert words in result.stderr
    wait_until_freed(node)


def test_a_secret_that_the_user_may_not_read_is_missed_by_the_pods(node, user):
    def set_resources(names):
        change = [{"op": "replace", "path": f"/rules/{place}/resources", "value": names}]
        node.kubectl("patch", "role", "rayflake-submit", TEAM, "--type=json", f"--patch={json.dumps(change)}")

    rules = node.get("role", "rayflake-submit", TEAM)["rules"]
    [place] = (at for at, rule in enumerate(rules) if "secrets" in rule["resources"])
    set_resources(["serviceaccounts"])
    try:
        result = user.rayflake("submit", TO, "--name=lacks", "--env-from-secret=absent", "--", "true")
    finally:
        set_resources(rules[place]["resources"])
    assert (result.returncode, "no Secret `absent`" in result.stderr) == (1, True), result.stderr
    wait_until_freed(node)
    assert kinds(user, "lacks") == {"missing-secret"}


def test_the_doctors_finding_ends_the_job(node, user, tmp_path):
    # The node only claims to have these devices.
    devices = {"status": {"capacity": {"nvidia.com/gpu": "1", "vpc.amazonaws.com/efa": "1"}}}
    node.kubectl("patch", "node", NAME, "--subresource=status", f"--patch={json.dumps(devices)}")
    node.kubectl("label", "node", NAME, "node.kubernetes.io/instance-type=g5.8xlarge", "topology.kubernetes.io/zone=a")
    # By its digest alone, `submit` can't tell that it is no EFA image.
    image = user.rayflake("build", TO, check=True).stdout.strip()
    untold = small_project(tmp_path / "other")
    result = user.rayflake(
        "submit",
        f"--image={image}",
        f"--project={untold}",
        "--cpus=1",
        "--memory=2Gi",
        "--workers=1",
        "--instance-type=g5.8xlarge",
        "--efa=1",
        "--",
        "true",
    )
    assert (result.returncode, "The doctor stopped a worker" in result.stderr) == (1, True), result.stderr
    wait_until_freed(node)


def test_a_raycluster_runs_an_edit_with_no_pod_restarted(node, user):
    image = user.rayflake("build", TO, check=True).stdout.strip()
    size = "--workers=1", "--cpus=1", "--memory=2Gi"
    cluster = Deployment(node, "raycluster", "dev", TEAM, f"--image={image}", *size)
    cluster.wait_until_ready(workers=1)
    pods = cluster.ready_pods("worker")
    on_worker = "import ray, socket\nprint('edited', ray.get(ray.remote(lambda: socket.gethostname()).remote()))"
    write_files(user.project, {"edited.py": on_worker})
    result = user.rayflake("submit", "--cluster=dev", "--", "python", "edited.py", check=True)
    assert f"edited {next(iter(pods))}" in result.stdout
    assert cluster.ready_pods("worker") == pods
    assert_refused(user.rayflake("submit", "--cluster=absent", "--", "true"), "no RayCluster `absent`")
