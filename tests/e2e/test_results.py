"""A job's checkpoint is found once its cluster is gone: under the real operator, with only the documented Role."""

import json
import os
import re
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from support.kubernetes import services
from support.kubernetes.shared_cluster import push_project, ray_project
from support.kubernetes.submitter import Submitter
from support.projects import assert_refused

pytestmark = pytest.mark.slow

TABLE = """
[tool.rayflake.manifest]
head-cpu = 1
head-memory = "4Gi"
workers = 1
cpus = 1
memory = "2Gi"
"""
TEAM = "--namespace=results"


@pytest.fixture(scope="module")
def node(kuberay_node, ray_image):
    kuberay_node.add_namespace("results")
    yield kuberay_node
    kuberay_node.kubectl("delete", "rayjobs", "--all", TEAM)
    kuberay_node.kubectl("delete", "pods", "--all", "--now", TEAM)


@pytest.fixture(scope="module")
def user(node, tmp_path_factory):
    files = {"counting.py": Path(services.__file__).with_name("counting.py").read_text()}
    project = ray_project(tmp_path_factory.mktemp("project"), TABLE, files, extras="default,train")
    push_project(node, project)
    user = Submitter(node, "results", project, tmp_path_factory.mktemp("user"))
    user.connect()
    yield user
    user.disconnect()


def end_its_cluster(node, name):
    node.kubectl("patch", "rayjob", name, TEAM, "--type=merge", '--patch={"spec":{"ttlSecondsAfterFinished":0}}')
    node.wait_for("the cluster to go", lambda: not node.get("rayclusters", TEAM)["items"])


def models_in(folder):
    return sorted(file.read_text() for file in folder.glob("ray_train_run-*/checkpoint_*/model.txt"))


def at_a_terminal(user, words, keys):
    """Types the keys once a prompt shows, and returns all that was shown."""
    ours, theirs = os.openpty()
    with (
        user.started(*words.split(), stdin=theirs, stdout=theirs, stderr=theirs) as process,
        os.fdopen(ours, "r+b", 0) as tty,
    ):
        os.close(theirs)
        shown = b""
        # Linux ends a terminal with an error.
        with suppress(OSError):
            while not re.search(rb"[$#] ", shown):
                shown += tty.read(4096)
            tty.write(keys.encode())
            while True:
                shown += tty.read(4096)
        assert process.wait() == 0, shown
    return shown.decode()


def test_with_no_storage_a_workers_checkpoint_is_saved_before_the_cluster_goes(node, user):
    script = "python counting.py train && mkdir ~/ray_results && echo kept >~/ray_results/old.txt"
    submitted = user.rayflake("submit", "--name=plain", "--", "sh", "-c", script, check=True)
    assert "counted from 0 to 4" in submitted.stdout
    # The cluster was held only for the copy.
    assert node.get("rayjob", "plain", TEAM)["spec"]["ttlSecondsAfterFinished"] == 60
    end_its_cluster(node, "plain")

    folder = user.project / user.rayflake("download", "plain", check=True).stdout.strip()
    assert models_in(folder) == ["3", "4"]
    assert "-worker-" in (folder / "host.txt").read_text()
    assert (folder / "ray_results/old.txt").read_text() == "kept\n"
    assert_refused(user.rayflake("shell", "plain", "--", "true"), "is gone")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGHUP])
def test_the_results_are_saved_although_submit_was_ended(node, user, ending):
    name = ending.name.lower()
    script = "echo begun; sleep 15; echo kept >$RAYFLAKE_OUTPUT/model.txt"
    with user.following("submit", f"--name={name}", "--", "sh", "-c", script) as following:
        following.wait_for("begun\n", "stdout")
        os.killpg(following.process.pid, ending)
        assert following.finish() != 0
    node.wait_for("the cluster to go", lambda: not node.get("rayclusters", TEAM)["items"])
    folder = user.project / user.rayflake("download", name, check=True).stdout.strip()
    assert (folder / "model.txt").read_text() == "kept\n"


def test_a_running_job_can_be_entered_and_diagnosed_and_stop_saves_its_results(node, user, tmp_path):
    script = """import os, pathlib, ray
pathlib.Path(os.environ["RAYFLAKE_OUTPUT"], "so-far.txt").write_text("half")
ray.get(ray.remote(num_gpus=8)(lambda: 1).remote())
"""
    (tmp_path / "env.yaml").write_text("env_vars: {SEED: '7'}")
    options = "--name=starved", f"--runtime-env={tmp_path}/env.yaml"
    with user.following("submit", *options, "--", "python", "-c", script) as following:
        following.wait_for("and the cluster has 0 GPUs and 1 CPU")
        [reason] = json.loads(user.rayflake("status", "starved", "--json", check=True).stdout)["reasons"]
        assert (reason["kind"], "8 GPUs" in reason["text"]) == ("too-few-resources", True)

        look = "sh", "-c", "hostname; pwd; echo $SEED $RAYFLAKE_JOB; cat; exit 3"
        entered = user.rayflake("shell", "starved", "--worker=0", "--", *look, input="typed\n")
        assert re.fullmatch(r"\S+-worker-\S+\n/workspace\n7 starved\ntyped\n", entered.stdout), entered.stderr
        assert entered.returncode == 3
        assert_refused(user.rayflake("shell", "starved", "--worker=1"), "has no worker '1'", "  0  starved-")

        assert "7 on /dev/pts/" in at_a_terminal(user, "shell starved", "echo $SEED on $(tty); exit\n")
        with user.following("dashboard", "starved") as dashboard:
            dashboard.wait_for("Open that link")
            link, jar = dashboard.read("stdout").strip(), tmp_path / "cookies"
            node.run("curl", "--fail", "--cookie-jar", jar, link)
            assert "ray.get" in node.run("curl", "--fail", "--cookie", jar, link.partition("?")[0] + "api/jobs/").stdout
            dashboard.process.terminate()
            dashboard.finish()

        user.rayflake("stop", "starved", check=True)
        assert following.finish() == 1
        assert "warning" not in following.read("stderr")
    node.wait_for("the cluster to go", lambda: not node.get("rayclusters", TEAM)["items"])
    user.rayflake("download", "starved", tmp_path / "saved", check=True)
    assert (tmp_path / "saved/so-far.txt").read_text() == "half"


def test_a_volume_is_read_when_no_pod_of_the_job_is_left(node, user, tmp_path):
    node.add_claim("shared", "results")
    options = "--name=volume", "--storage=/data/runs", "--volume=shared:/data"
    user.rayflake("submit", *options, "--", "python", "counting.py", "train", check=True)
    end_its_cluster(node, "volume")
    node.kubectl("delete", "rayjob", "volume", TEAM)

    assert "Starting a pod" in user.rayflake("download", "volume", tmp_path / "model", check=True).stderr
    assert models_in(tmp_path / "model") == ["3", "4"]
    assert not [job for job in node.get("jobs", TEAM)["items"] if "download" in job["metadata"]["name"]]


def test_a_job_whose_results_could_not_be_saved_is_refused(node, user):
    rules = node.get("role", "rayflake-submit", TEAM)["rules"]
    without_exec = [rule for rule in rules if "pods/exec" not in rule["resources"]]
    try:
        node.kubectl("patch", "role", "rayflake-submit", TEAM, f"--patch={json.dumps({'rules': without_exec})}")
        assert_refused(user.rayflake("submit", "--", "true"), "could not be saved", "--storage")
    finally:
        node.kubectl("patch", "role", "rayflake-submit", TEAM, f"--patch={json.dumps({'rules': rules})}")


def test_a_retry_resumes_from_a_bucket_and_a_colleague_downloads_it(node, user, s3, tmp_path):
    literals = (f"--from-literal={name}={value}" for name, value in s3.client_environment.items())
    node.kubectl("create", "secret", "generic", "s3", TEAM, *literals)
    options = f"--storage=s3://{s3.BUCKET}/runs", "--env-from-secret=s3", "--env=FAIL_AT=2", "--retries=1", "--resume"
    submitted = user.rayflake("submit", "--name=bucket", *options, "--", "python", "counting.py", "train", check=True)
    assert re.search(r"counted from [12] to 4", submitted.stdout)
    end_its_cluster(node, "bucket")

    colleague = s3.client_environment | {"XDG_STATE_HOME": str(tmp_path / "colleague")}
    user.rayflake("download", "bucket", tmp_path / "model", variables=colleague, check=True)
    assert models_in(tmp_path / "model") == ["3", "4"]
    refused = user.rayflake("download", "bucket", variables=colleague | {"AWS_SECRET_ACCESS_KEY": "0"})
    assert_refused(refused, "can't be read", "AWS_PROFILE")
