"""A healthy job outlives faults that pass, under the real KubeRay. The image has ray[default] alone."""

import os
import re
import shutil
import time
from contextlib import contextmanager

import pytest

from support.kubernetes import kuberay
from support.kubernetes.node import REGISTRY
from support.kubernetes.ray_cluster import Deployment
from support.kubernetes.shared_cluster import push_project, ray_project
from support.kubernetes.submitter import Submitter
from support.projects import small_project

pytestmark = [pytest.mark.slow, pytest.mark.kuberay]

SIZE = "--head-cpu=1", "--head-memory=4Gi", "--workers=0", "--max-workers=1", "--cpus=1", "--memory=2Gi"
# It counts until it is told to end.
COUNT = "n=0; until [ -e /tmp/end ]; do echo line $((n+=1)); sleep 1; done; echo -n done"
DASHBOARD_PORT, AGENT_PORT = 8265, 52365
# KubeRay fails a job that is still running 30 s after its submitter has ended.
KUBERAYS_GRACE_S = 30


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with kuberay.node_with_kuberay(tmp_path_factory.mktemp("node")) as node:
        yield node


@pytest.fixture(scope="module")
def image(node, tmp_path_factory):
    return push_project(node, ray_project(tmp_path_factory.mktemp("project")))


@pytest.fixture(autouse=True)
def tidy_namespace(node):
    yield
    node.kubectl("delete", "rayjobs,rayclusters,jobs", "--all", "--all-namespaces")
    node.kubectl("delete", "pods", "--all", "--all-namespaces", "--force", "--grace-period=0")


@contextmanager
def user_of(node, namespace, folder):
    user = Submitter(node, namespace, small_project(folder / "project"), folder)
    user.connect()
    try:
        yield user
    finally:
        user.disconnect()


def head_of(node):
    [head] = node.get("pods", "--selector=ray.io/node-type=head")["items"]
    return head["metadata"]["name"]


def ss_in_head(node, *arguments):
    found = node.run("sh", "-c", "grep --files-with-matches -sx gcs_server /proc/*/comm || true").stdout
    pid = max(map(int, re.findall(r"\d+", found)))
    return node.run("nsenter", "--net", f"--target={pid}", "ss", "-Htn", *arguments)


def agents_ports(node):
    """The dashboard reads a log through the agent's gRPC port, which Ray picks."""
    listeners = re.findall(r":(\d+) .*pid=(\d+)", ss_in_head(node, "--listening", "--processes").stdout)
    agent = dict(listeners)[str(AGENT_PORT)]
    return [port for port, pid in listeners if pid == agent]


def cut_connections_to(node, ports):
    """Those in the head's pod, as a reset from the network does."""
    cut = ss_in_head(node, "--kill", "state", "established", " or ".join(f"sport = {port}" for port in ports))
    assert cut.stdout.strip(), cut.stderr


def see_out(node, name):
    """The job is still running when KubeRay would have ended it, and is then told to end."""
    time.sleep(KUBERAYS_GRACE_S + 15)
    status = node.get("rayjob", name)["status"]
    assert (status["jobDeploymentStatus"], status["jobStatus"]) == ("Running", "RUNNING"), status.get("message")
    node.kubectl("exec", head_of(node), "--container=ray-head", "--", "touch", "/tmp/end")


def assert_counts_once(log):
    numbers = [int(each) for each in re.findall(r"(?m)^line (\d+)$", log)]
    assert numbers == list(range(1, len(numbers) + 1))
    assert f"line {numbers[-1]}\ndone\n" in log


def test_a_manifests_job_outlives_cut_connections(node, image):
    """Ray's own stream then closes as if the job had ended, or with an error that KubeRay bears twice."""
    job = Deployment(node, "rayjob", "cut", f"--image={image}", *SIZE, f"--entrypoint={COUNT}")

    def lines():
        return node.kubectl("logs", "job/cut", check=False).stdout.count("\nline ")

    node.wait_for("the job's log", lines, timeout=600)
    for ports in [[DASHBOARD_PORT]] * 3 + [agents_ports(node)]:
        cut_connections_to(node, ports)
        before = lines()
        node.wait_for("more lines, or the end", lambda at=before: lines() > at + 2 or job.status().get("reason"))
    see_out(node, "cut")
    log = job.finish()
    assert job.status()["jobStatus"] == "SUCCEEDED"
    assert_counts_once(log)
    assert len(node.get("pods", "--selector=job-name=cut")["items"]) == 1


def test_a_submitted_job_outlives_a_byte_that_is_no_text(node, image, tmp_path):
    """Ray's own stream closes at that byte, as if the job had ended."""
    submit = (
        "submit",
        "--name=odd",
        f"--image={image}",
        *SIZE,
        "--",
        "bash",
        "-c",
        f"printf 'caf\\351\\n'; {COUNT}; exit 3",
    )
    with user_of(node, "default", tmp_path) as user, user.following(*submit) as job:
        node.wait_for_success("kubectl", "wait", "rayjob/odd", "--for=jsonpath={.status.jobStatus}=RUNNING")
        see_out(node, "odd")
        assert job.finish() == 3
        log = job.read("stdout")
    assert log.startswith("caf\ufffd\nline 1\n")
    assert log.endswith("\ndone\n")
    assert_counts_once(log)


def test_a_refused_pod_and_a_lacking_image_that_are_set_right_end_no_job(node, image, tmp_path):
    node.add_namespace("late")
    submit = "submit", f"--image={REGISTRY}/trainer:late", "--user=root", *SIZE, "--", "echo", "trained"
    with user_of(node, "late", tmp_path) as user, user.following(*submit) as job:
        job.wait_for("violates PodSecurity")
        node.kubectl("label", "namespace", "late", "pod-security.kubernetes.io/enforce-")
        job.wait_for("can't pull the image")
        plain = "--src-tls-verify=false", "--dest-tls-verify=false"
        node.run(
            "skopeo", "--insecure-policy", "copy", *plain, f"docker://{image}", f"docker://{REGISTRY}/trainer:late"
        )
        assert (job.finish(), job.read("stdout")) == (0, "trained\n")


def test_behind_a_wrappers_banner_an_expired_login_ends_the_following_alone(node, image, tmp_path, monkeypatch):
    (tmp_path / "kubectl").write_text(f'#!/bin/sh\necho "== production =="\nexec {shutil.which("kubectl")} "$@"\n')
    (tmp_path / "kubectl").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    node.add_namespace("expiry")
    submit = "submit", "--name=waits", f"--image={image}", "--head-node-selectors=pool=none", *SIZE, "--", "true"
    with user_of(node, "expiry", tmp_path) as user, user.following(*submit) as job:
        job.wait_for("Waiting for a node for the head")
        node.kubectl("delete", "serviceaccount", "user", "--namespace=expiry")
        job.wait_for("`rayflake logs -f waits` follows it again")
        assert job.finish() == 1
        assert "Log in again" in user.rayflake("logs", "-f", "waits").stderr
    assert node.get("rayjob", "waits", "--namespace=expiry")["status"]["jobDeploymentStatus"] == "Initializing"
