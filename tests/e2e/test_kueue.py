"""A project's own image and table under the real Kueue and KubeRay, on one Kubernetes node."""

import contextlib
import json

import pytest
import yaml

from support.kubernetes import kueue
from support.kubernetes.node import NAME
from support.kubernetes.ray_cluster import Deployment
from support.kubernetes.shared_cluster import push_project, ray_project, shared_cluster
from support.manifests import manifest_text

pytestmark = [pytest.mark.slow, pytest.mark.kuberay]

TABLE = """
[tool.rayflake.manifest]
namespace = "vision"
queue = "training"
toleration = ["team=vision:NoSchedule"]
head-cpu = 1
head-memory = "4Gi"
workers = 1
cpus = 2
memory = "2Gi"

[tool.rayflake.manifest.worker-groups.loaders]
workers = 1
cpus = 1
memory = "2Gi"
scratch = "1Gi"
"""
COUNT_NODES = "import ray; ray.init(); print('groups:', *sorted(n['Labels']['ray.io/node-group'] for n in ray.nodes()))"
# The head, both workers, and the submitter.
WHOLE_JOB = {"cpu": "4500m", "memory": "8448Mi", "ephemeral-storage": "1Gi"}


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with shared_cluster(tmp_path_factory.mktemp("node")) as node:
        node.add_namespace("vision")
        node.kubectl("taint", "node", NAME, "team=vision:NoSchedule")
        yield node


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return ray_project(tmp_path_factory.mktemp("project"), TABLE, {"jobs/count.py": COUNT_NODES})


@pytest.fixture(scope="module")
def image(node, project):
    return push_project(node, project)


@pytest.fixture(autouse=True)
def in_a_subfolder(project, image):
    with contextlib.chdir(project / "jobs"):
        yield


def test_kueue_holds_a_job_until_all_its_pods_fit(node, image):
    kueue.set_queue(node, "training", "vision", WHOLE_JOB | {"cpu": "4499m"})
    kueue.add_priority_class(node, "urgent", 1000)
    options = "--priority-class=urgent", "--deadline=1h", "--entrypoint=python /workspace/jobs/count.py"
    job = Deployment(node, "rayjob", "tune", *options)
    try:
        workload, held = kueue.wait_for_workload(job, "QuotaReserved", False)
        node.wait_for("the operator's word", lambda: job.status().get("jobDeploymentStatus") == "Suspended")
        assert "insufficient quota for cpu" in held["message"]
        assert workload["spec"]["priority"] == 1000
        assert [each["name"] for each in workload["spec"]["podSets"]] == ["head", "workers", "loaders", "submitter"]
        assert job.get("pods,rayclusters")["items"] == []

        kueue.set_queue(node, "training", "vision", WHOLE_JOB)
        _, admitted = kueue.wait_for_workload(job, "Admitted", True)
        node.wait_for("the head", lambda: job.pods("head"))
        node.apply(job.text)
        assert not job.get("rayjob", "tune")["spec"].get("suspend")
        assert job.pods("head")[0]["spec"]["containers"][0]["image"] == image

        log = job.finish()
        assert job.status()["jobStatus"] == "SUCCEEDED", log
        assert "groups: headgroup loaders workers" in log
        # The deadline counts from here.
        assert job.status()["startTime"] >= admitted["lastTransitionTime"]
        kueue.wait_for_workload(job, "Finished", True)
    finally:
        job.delete()


def test_a_failed_job_is_tried_again_within_its_admission(node):
    kueue.set_queue(node, "training", "vision", WHOLE_JOB)
    job = Deployment(node, "rayjob", "again", "--retries=1", "--entrypoint=false")
    try:
        job.finish()
        assert (job.status()["failed"], job.status()["reason"]) == (2, "AppFailed")
    finally:
        job.delete()


def test_kueue_holds_a_cluster(node):
    kueue.set_queue(node, "small", "vision", WHOLE_JOB | {"cpu": "1"})
    cluster = Deployment(node, "raycluster", "kept", "--queue=small")
    try:
        kueue.wait_for_workload(cluster, "QuotaReserved", False)
        node.wait_for("the operator's word", lambda: cluster.status().get("state") == "suspended")
        assert cluster.pods("head") == []
    finally:
        cluster.delete()


def test_kueue_refuses_what_rayflake_refuses(node):
    job = yaml.safe_load(manifest_text("rayjob", "--queue=", "--max-workers=3"))
    job["metadata"]["labels"] = {"kueue.x-k8s.io/queue-name": "training"}
    assert "enableInTreeAutoscaling" in node.apply(json.dumps(job), "--dry-run=server", check=False).stderr

    def with_pod_sets(count):
        pod = {"spec": {"containers": [{"name": "ray", "image": "ray"}]}}
        spec = {"podSets": [{"name": f"set-{number}", "template": pod} for number in range(count)]}
        workload = {"apiVersion": kueue.API, "kind": "Workload", "metadata": {"name": "probe"}, "spec": spec}
        return node.apply(json.dumps(workload), "--dry-run=server", check=False).stderr

    assert with_pod_sets(8) == ""
    assert "at most 8" in with_pod_sets(9)


@pytest.mark.parametrize(
    ("label", "placed"),
    [("karpenter.sh/capacity-type=spot", "worker"), ("eks.amazonaws.com/capacityType=SPOT", "worker"), ("a=b", "head")],
)
def test_a_spot_node_gets_the_workers_and_never_the_head(node, label, placed):
    spec = yaml.safe_load(manifest_text("raycluster", "--spot"))["spec"]
    templates = {"head": spec["headGroupSpec"]["template"], "worker": spec["workerGroupSpecs"][0]["template"]}

    def verdicts():
        found = {
            pod["metadata"]["name"]: each["status"]
            for pod in node.get("pods", *templates)["items"]
            for each in pod["status"].get("conditions", [])
            if each["type"] == "PodScheduled"
        }
        return len(found) == len(templates) and found

    node.kubectl("label", "node", NAME, label)
    try:
        for name, template in templates.items():
            node.apply_objects(
                {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": template["spec"]}
            )
        assert node.wait_for("the scheduler", verdicts) == {name: str(name == placed) for name in templates}
    finally:
        node.kubectl("delete", "pods", "--now", "--ignore-not-found", *templates)
        node.kubectl("label", "node", NAME, f"{label.partition('=')[0]}-")
