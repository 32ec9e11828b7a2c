"""A day on a cluster that stays up, under the real operator and with only the documented Role."""

import json

import pytest

from support.kubernetes.node import REGISTRY
from support.kubernetes.shared_cluster import push_project, ray_project
from support.kubernetes.submitter import Submitter
from support.projects import assert_refused, write_files

TABLE = """
[tool.rayflake.manifest]
cluster = "dev"
head-cpu = 1
head-memory = "4Gi"
workers = 1
cpus = 1
memory = "2Gi"
"""
JOB = """
import os, pathlib, ray

@ray.remote(num_cpus=1)
def work():
    return "{word}", os.environ.get("SEED"), len(os.environ.get("HUB_TOKEN", ""))

result = repr(ray.get(work.remote()))
pathlib.Path(os.environ["RAYFLAKE_OUTPUT"], "result.txt").write_text(result)
print("saw", result)
"""
SECRET = "a $HOME of two\nlines"
TEAM = "--namespace=day"


@pytest.fixture(scope="module")
def node(kuberay_node, ray_image):
    kuberay_node.add_namespace("day")
    return kuberay_node


@pytest.fixture(scope="module")
def user(node, tmp_path_factory):
    project = ray_project(tmp_path_factory.mktemp("project"), TABLE, {"job.py": ""}, extras="default,train")
    push_project(node, project)
    user = Submitter(node, "day", project, tmp_path_factory.mktemp("user"))
    user.connect()
    yield user
    user.disconnect()


@pytest.fixture(autouse=True)
def tidy_namespace(node):
    yield
    node.kubectl("delete", "rayjobs,rayclusters", "--all", TEAM)
    node.kubectl("delete", "pods", "--all", "--force", "--grace-period=0", TEAM)


def said(user, *words, **options):
    return user.rayflake(*words, check=True, **options).stdout


def jobs_of(user, **options):
    return {job["name"]: job for job in json.loads(said(user, "list", "--json", **options))["jobs"]}


def pods(node, role):
    found = node.get("pods", TEAM, f"--selector=ray.io/node-type={role}")["items"]
    return {pod["metadata"]["uid"] for pod in found if "deletionTimestamp" not in pod["metadata"]}


def test_a_day(node, user, tmp_path):
    colleague = {"variables": {"XDG_STATE_HOME": str(tmp_path / "colleague")}}
    assert "dev is up, with 1 worker." in said(user, "cluster", "up", "dev", f"--to=docker://{REGISTRY}/trainer")

    node.kubectl("create", "secret", "generic", "hub", TEAM, f"--from-literal=HUB_TOKEN={SECRET}")
    write_files(user.project, {"job.py": JOB.format(word="first")})
    result = repr(("first", "7", len(SECRET)))
    options = "--name=first", "--env=SEED=7", "--env-from-secret=hub"
    assert f"saw {result}" in said(user, "submit", *options, "--", "python", "job.py")
    assert_refused(user.rayflake("submit", "--name=first", "--", "true"), "has a job `first` already")

    write_files(user.project, {"job.py": JOB.format(word="edited")})
    second = said(user, "submit", "--no-wait", "--", "sh", "-c", "echo begun; sleep 600").strip()
    node.wait_for("the second job to run", lambda: jobs_of(user)[second]["state"] == "running")
    listed = jobs_of(user, **colleague)
    assert [(name, job["state"]) for name, job in listed.items()] == [(second, "running"), ("first", "succeeded")]
    assert None is not listed[second]["digest"] != listed["first"]["digest"]
    assert "of two" not in json.dumps(listed)
    assert '"edited"' in said(user, "shell", second, "--", "cat", "job.py")

    said(user, "download", "first", tmp_path / "first")
    assert (tmp_path / "first/result.txt").read_text() == result
    again = json.loads((rerun := user.rayflake("rerun", "first", "--json", check=True, **colleague)).stdout)
    assert (f"saw {result}" in rerun.stderr, again["image"]) == (True, listed["first"]["image"])

    assert_refused(user.rayflake("cluster", "down", "dev"), f"dev is running {second}.")
    said(user, "cluster", "down", "dev", "--force")
    assert node.get("rayclusters,pods", TEAM)["items"] == []
    assert {name: job["state"] for name, job in jobs_of(user).items()} == {second: "stopped", "first": "succeeded"}
    assert said(user, "logs") == "begun\n"


@pytest.mark.slow
def test_up_again_rolls_the_cluster_only_if_it_differs_and_keeps_its_jobs_results(node, user, tmp_path):
    said(user, "cluster", "up", "dev")
    head = pods(node, "head")
    assert "is up to date" in said(user, "cluster", "up", "dev")
    write_files(user.project, {"job.py": JOB.format(word="before")})
    name = said(user, "submit", "--no-wait", "--", "python", "job.py").strip()
    node.wait_for("the job to end", lambda: jobs_of(user)[name]["state"] == "succeeded")

    write_files(tmp_path, {"wrong.yaml": "spec: {workerGroupSpecs: [{groupName: workers, replicas: many}]}"})
    assert_refused(user.rayflake("cluster", "up", "dev", f"--patch={tmp_path}/wrong.yaml"), "replicas")
    assert pods(node, "head") == head

    assert "with 2 workers" in said(user, "cluster", "up", "dev", "--workers=2")
    assert pods(node, "head").isdisjoint(head)
    said(user, "download", name, tmp_path / "saved")
    assert "before" in (tmp_path / "saved/result.txt").read_text()
    # The head now runs the job's very image.
    write_files(user.project, {"job.py": ""})
    digest = jobs_of(user)[name]["digest"][:19]
    assert "before" in said(user, "submit", f"--image={digest}", "--", "python", "job.py")

    said(user, "cluster", "down", "dev")
    assert_refused(user.rayflake("rerun", name), "--cluster ''")
    assert "before" in said(user, "rerun", name, "--cluster=")


@pytest.mark.slow
def test_an_idle_cluster_gives_its_workers_back_and_takes_them_again(node, user, tmp_path):
    write_files(tmp_path, {"soon.yaml": "spec: {autoscalerOptions: {idleTimeoutSeconds: 30}}"})
    said(user, "cluster", "up", "dev", f"--patch={tmp_path}/soon.yaml")
    node.wait_for("the workers to go", lambda: not pods(node, "worker"))
    write_files(user.project, {"job.py": JOB.format(word="woken")})
    assert "woken" in said(user, "submit", "--", "python", "job.py")


@pytest.mark.slow
def test_a_cluster_that_cannot_start_is_removed(node, user):
    result = user.rayflake("cluster", "up", "dev", f"--image={REGISTRY}/trainer:absent")
    assert_refused(result, "can't pull the image", "removed to free its machines")
    node.wait_for("the cluster to go", lambda: not node.get("rayclusters", TEAM)["items"])
