"""A RayJob outlives the streams of its log, under the real KubeRay. The image has ray[default] alone."""

import re
import time

import pytest

from support.kubernetes import kuberay
from support.kubernetes.node import running_node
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
    folder = tmp_path_factory.mktemp("node")
    crds = kuberay.build(folder / "kuberay")
    with running_node(folder) as node:
        kuberay.install(node, folder / "kuberay", crds)
        yield node


@pytest.fixture(scope="module")
def image(node, tmp_path_factory):
    return push_project(node, ray_project(tmp_path_factory.mktemp("project")))


@pytest.fixture(autouse=True)
def tidy_namespace(node):
    yield
    node.kubectl("delete", "rayjobs,rayclusters,jobs", "--all")
    node.kubectl("delete", "pods", "--all", "--now")


def head_of(node):
    [head] = node.get("pods", "--selector=ray.io/node-type=head")["items"]
    return head["metadata"]["name"]


def cut_connections_to(node, port):
    """Those in the head's pod, as a reset from the network does."""
    pid = node.run("sh", "-c", "grep --files-with-matches -sx gcs_server /proc/*/comm || true").stdout.split("/")[2]
    cut = node.run(
        "nsenter", "--net", f"--target={pid}", "ss", "--kill", "-Ht", "state", "established", f"sport = {port}"
    )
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
    for _ in range(3):
        cut_connections_to(node, DASHBOARD_PORT)
        before = lines()
        node.wait_for("more lines, or the end", lambda at=before: lines() > at + 2 or job.status().get("reason"))
    cut_connections_to(node, AGENT_PORT)
    see_out(node, "cut")
    log = job.finish()
    assert job.status()["jobStatus"] == "SUCCEEDED"
    assert_counts_once(log)
    assert len(node.get("pods", "--selector=job-name=cut")["items"]) == 1


def test_a_submitted_job_outlives_a_byte_that_is_no_text(node, image, tmp_path):
    """Ray's own stream closes at that byte, as if the job had ended."""
    user = Submitter(node, "default", small_project(tmp_path / "project"), tmp_path)
    command = f"printf 'caf\\351\\n'; {COUNT}; exit 3"
    user.connect()
    try:
        with user.following("submit", "--name=odd", f"--image={image}", *SIZE, "--", "bash", "-c", command) as job:
            node.wait_for("the job", lambda: node.get("rayjobs")["items"])
            node.wait_for(
                "its start",
                lambda: node.get("rayjob", "odd").get("status", {}).get("jobStatus") == "RUNNING",
                timeout=600,
            )
            see_out(node, "odd")
            assert job.finish() == 3
            log = job.read("stdout")
    finally:
        user.disconnect()
    assert log.startswith("caf\ufffd\nline 1\n")
    assert log.endswith("\ndone\n")
    assert_counts_once(log)
