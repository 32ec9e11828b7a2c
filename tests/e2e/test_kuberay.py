"""Generated deployments of a small Ray image under the real KubeRay operator, on one Kubernetes node.

Pods run in a namespace that enforces the restricted Pod Security level. What needs torch is in test_kuberay_stock.py.
"""

import contextlib
import json
import shlex
import shutil
from dataclasses import dataclass

import pytest
import yaml

from rayflake.deploy.instances import INSTANCE_TYPES
from support.documented import PROJECT_PAGES, commands, manifest_arguments, shared_cluster_project
from support.kubernetes import training
from support.kubernetes.node import CONFIG, NAME
from support.kubernetes.ray_cluster import Deployment
from support.kubernetes.services import S3, Prometheus
from support.kubernetes.training import ACCESS, SIZE, STEPS, outcome
from support.manifests import manifest_text
from support.nix import ROOT
from support.projects import write_files

EVERY_OPTION = (*ACCESS, "--max-workers=4", "--json-logs", "--pod-monitor", "--loki-url=https://loki.example.com")
EVERY_OPTION += (
    *("--namespace=default", "--labels=team=1e3", "--env=A=-1e3", "--pull-secret=registry", "--spot"),
    *(
        "--node-selectors=pool=gpu",
        "--head-node-selectors=pool=cpu",
        "--toleration=team=y:NoSchedule",
        "--toleration=a",
    ),
    *("--head-cpu=1", "--head-memory=2Gi", "--ephemeral-storage=10Gi", "--scratch=nvme:1Ti", "--volume=models:/m:ro"),
)
# For manifests that are only validated.
EFA_IMAGE = "--image=registry.example.com/trainer:eks-efa"
ODD_TEXT = "$UNSET $(RAY_PORT) $$ `id` \"a\" 'b' \\n é #"


@pytest.fixture(scope="module")
def node(kuberay_node):
    kuberay_node.kubectl("create", f"--filename={CONFIG / 'pod-monitor-crd.yaml'}")
    return kuberay_node


@pytest.fixture(scope="module")
def image(ray_image):
    return ray_image


@pytest.fixture(scope="module")
def data(node, s3):
    shutil.copy(ROOT / "tests/support/kubernetes/fit_line.py", training.give_access(node, s3))


@dataclass
class FinishedJob:
    status: dict
    log: str
    workers: dict
    head: str
    answers: dict
    prometheus: Prometheus


@pytest.fixture(scope="module")
def undisturbed(node, image, s3, data):
    """One RayJob that trains, and what could be seen only while it ran."""
    # The quotes and `&&` are for the head's shell. In the submitter's, $RAY_PORT would be empty.
    train = f"python /data/fit_line.py s3://{S3.BUCKET} undisturbed {STEPS}"
    entrypoint = f"{train} && echo \"port $RAY_PORT\" '$(RAY_JOB_SUBMISSION_ID) $$'"
    job = Deployment(
        node, "rayjob", "tune", f"--image={image}", *SIZE, *ACCESS, "--pod-monitor", "--entrypoint", entrypoint
    )
    try:
        prometheus = Prometheus(node, job.document("PodMonitor"))
        job.wait_until_ready(workers=2)
        workers = job.ready_pods("worker")
        tokens = {"none": None, "wrong": "0" * len(job.token), "right": job.token}
        answers = {name: job.request("/api/jobs/", token)[0] for name, token in tokens.items()}
        assert job.token not in job.text
        node.wait_for(
            "the RayJob's end", lambda: job.status()["jobDeploymentStatus"] in ("Complete", "Failed"), timeout=900
        )
        [wait], [follow] = (
            commands("docs/guides/kubernetes.md", each) for each in ("kubectl wait rayjob/", "kubectl logs ")
        )
        log = node.run("bash", "-ec", f"{wait} >&2\n{follow}", timeout=120).stdout
        return FinishedJob(job.status(), log, workers, job.head, answers, prometheus)
    finally:
        job.delete()


@pytest.fixture(scope="module")
def cluster(node, image, s3, data):
    cluster = Deployment(
        node, "raycluster", "shared", f"--image={image}", *SIZE, *ACCESS, "--max-workers=3", "--json-logs"
    )
    try:
        cluster.wait_until_ready(workers=2)
        yield cluster
    finally:
        cluster.delete()


@pytest.mark.parametrize("kind", ["raycluster", "rayjob"])
def test_the_crds_accept_every_instance_type(node, image, kind):
    texts = [manifest_text(kind, EFA_IMAGE, f"--instance-type={each}", *EVERY_OPTION) for each in INSTANCE_TYPES]
    accepted = node.apply("---\n".join(texts), "--dry-run=server").stdout
    assert accepted.count(f"{kind}.ray.io/rayflake created") == len(INSTANCE_TYPES)

    refusal = node.apply(texts[0].replace("minReplicas", "leastReplicas"), "--dry-run=server", check=False)
    assert "unknown field" in refusal.stderr


def test_the_cluster_accepts_every_manifest_of_the_docs(node, image, tmp_path):
    texts = [manifest_text(*arguments) for arguments in manifest_arguments() if arguments[0] != "ray-up"]
    node.add_namespace("vision")
    with contextlib.chdir(shared_cluster_project(tmp_path)):
        texts += [manifest_text(*arguments) for arguments in manifest_arguments(PROJECT_PAGES)]
    result = node.apply("---\n".join(texts), "--dry-run=server")
    assert result.stdout.count("(server dry run)") == len(list(yaml.safe_load_all("---\n".join(texts))))


@pytest.mark.parametrize("name", ["y", "no", "null", "a" * 47])
def test_kubectl_reads_a_name_as_text(node, image, name):
    text = manifest_text("rayjob", f"--image={image}", f"--name={name}", "--service-account=1e3")
    assert f"rayjob.ray.io/{name} created" in node.apply(text, "--dry-run=server").stdout


def test_pods_with_every_option_meet_the_restricted_level(node, image, data):
    text = manifest_text("rayjob", EFA_IMAGE, "--instance-type=p5.48xlarge", *EVERY_OPTION)
    job = next(yaml.safe_load_all(text))["spec"]
    groups = job["rayClusterSpec"]["headGroupSpec"], *job["rayClusterSpec"]["workerGroupSpecs"]

    def admit(template):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "probe"}, "spec": template["spec"]}
        return node.apply(json.dumps(pod), "--dry-run=server", check=False).stderr

    for template in (*(group["template"] for group in groups), job["submitterPodTemplate"]):
        assert admit(template) == ""
        del template["spec"]["securityContext"]
        assert "violates PodSecurity" in admit(template)


def test_a_prepull_pod_runs_at_the_restricted_level_and_ends_at_once(node, image):
    node.apply(manifest_text("prepull", f"--image={image}", "--name=warm"))
    try:
        node.kubectl("rollout", "status", "daemonset/warm", "--timeout=120s")
        [pod] = node.get("pods", "--selector=app.kubernetes.io/instance=warm-prepull")["items"]
        shown = node.kubectl("exec", pod["metadata"]["name"], "--", "printenv", "NVIDIA_VISIBLE_DEVICES").stdout
    finally:
        node.kubectl("delete", "daemonset", "warm")
    assert shown == "void\n"
    # A pod that ignores SIGTERM stays for all of its grace period.
    assert pod["spec"]["terminationGracePeriodSeconds"] == 30
    node.kubectl("wait", "--for=delete", f"pod/{pod['metadata']['name']}", "--timeout=20s")


@pytest.mark.parametrize(
    ("flag", "reason"), [("--deadline", "DeadlineExceeded"), ("--start-deadline", "PreRunningDeadlineExceeded")]
)
def test_a_deadline_ends_a_job_whose_worker_never_starts(node, image, flag, reason):
    options = "--instance-type=p5.48xlarge", "--efa=0", f"{flag}=1s"
    job = Deployment(node, "rayjob", f"late{flag[1:]}", f"--image={image}", *options)
    try:
        node.wait_for("the deadline", lambda: job.status().get("jobDeploymentStatus") == "Failed")
        assert job.status()["reason"] == reason
    finally:
        job.delete()


def test_a_worker_without_efa_stops_before_it_joins(node, image):
    # The node only claims to have these devices, which is how the wrong image or driver looks to a worker.
    devices = {"status": {"capacity": {"nvidia.com/gpu": "1", "vpc.amazonaws.com/efa": "1"}}}
    node.kubectl("patch", "node", NAME, "--subresource=status", f"--patch={json.dumps(devices)}")
    labels = "node.kubernetes.io/instance-type=g5.8xlarge", "topology.kubernetes.io/zone=a"
    node.kubectl("label", "--overwrite", "node", NAME, *labels)
    options = "--instance-type=g5.8xlarge", "--workers=1", "--efa=1", "--cpus=1", "--memory=2Gi"
    cluster = Deployment(node, "raycluster", "efa", f"--image={image}", *options)

    def doctor_ended():
        for pod in cluster.pods("worker"):
            for each in pod["status"].get("initContainerStatuses", []):
                if each["name"] == "doctor" and (end := (each["lastState"] | each["state"]).get("terminated")):
                    return pod, end
        return None

    try:
        pod, end = node.wait_for("the doctor's verdict", doctor_ended)
    finally:
        cluster.delete()
    assert end["exitCode"] == 1
    assert "efa" in end["message"].lower()
    assert pod["status"]["phase"] == "Pending"


def test_a_projects_table_gives_two_groups_that_get_what_it_says(node, image, data, tmp_path):
    table = """
        [tool.rayflake.manifest]
        labels = { team = "vision" }
        node-selectors = { "kubernetes.io/hostname" = "node" }
        volume = ["data:/data:ro"]
        runtime-env = "runtime-env.yaml"
        patch = ["patch.yaml"]
        worker-groups.loaders = { workers = 1, cpus = 1, memory = "2Gi", scratch = "1Gi", ephemeral-storage = "1Gi" }
    """
    small_store = {"groupName": "loaders", "rayStartParams": {"object-store-memory": "80000000"}}
    files = {
        "pyproject.toml": table,
        "runtime-env.yaml": yaml.safe_dump({"env_vars": {"OF_JOB": ODD_TEXT}}),
        "patch.yaml": yaml.safe_dump({"kind": "RayCluster", "spec": {"workerGroupSpecs": [small_store]}}),
    }
    probe = shlex.join(["python", "-c", (ROOT / "tests/support/kubernetes/probe_groups.py").read_text()])
    options = "--workers=1", "--cpus=1", "--memory=2Gi", f"--env=OF_POD={ODD_TEXT}", "--entrypoint", probe
    with contextlib.chdir(write_files(tmp_path, files)):
        job = Deployment(node, "rayjob", "groups", f"--image={image}", *options)
    try:
        log = job.finish()
        assert job.status()["jobStatus"] == "SUCCEEDED", log
        pods = {pod["metadata"]["labels"]["ray.io/group"]: pod["metadata"]["name"] for pod in job.pods("worker")}
        labelled = job.get("pods", "--selector=team=vision")["items"]
    finally:
        job.delete()
    both = {"OF_POD": ODD_TEXT, "OF_JOB": ODD_TEXT, "data is read-only": True}
    assert outcome(log) == {
        "workers": {"pod": pods["workers"], **both},
        "loaders": {"pod": pods["loaders"], **both, "spilled beside scratch": True},
    }
    assert len(labelled) == len(["head", "submitter", *pods])


def test_a_generated_rayjob_trains_in_two_pods(undisturbed, s3):
    log = undisturbed.log
    assert (undisturbed.status["jobStatus"], undisturbed.status["jobDeploymentStatus"]) == ("SUCCEEDED", "Complete"), (
        log
    )
    training.assert_trained_in(undisturbed.workers, log, s3, "model.json")


def test_the_entrypoint_reaches_the_head_as_typed(undisturbed):
    assert "port 6379 $(RAY_JOB_SUBMISSION_ID) $$" in undisturbed.log.splitlines()


def test_a_request_without_the_token_is_refused(undisturbed):
    assert undisturbed.answers == {"none": 401, "wrong": 403, "right": 200}


def test_prometheus_scrapes_the_training_run(undisturbed):
    query = undisturbed.prometheus.query
    scraped = query("max_over_time(ray_node_cpu_utilization[1h])")
    assert {labels["pod"] for labels, _ in scraped} == {undisturbed.head, *undisturbed.workers}
    assert {labels["ray_io_cluster"] for labels, _ in scraped} == {undisturbed.status["rayClusterName"]}

    reporting = query('max_over_time(ray_train_report_total_blocked_time_s{ray_train_run_name="undisturbed"}[1h]) > 0')
    assert {labels["pod"] for labels, _ in reporting} == set(undisturbed.workers)


def test_doctor_checks_every_pod(cluster):
    report = json.loads(cluster.on_head("rayflake", "doctor", "--address=auto", "--json").stdout)
    assert report["ok"]
    pods = cluster.ready_pods("head") | cluster.ready_pods("worker")
    assert {each["name"]: each["address"] for each in report["nodes"]} == pods


def test_the_docs_reach_a_kept_clusters_dashboard(node, cluster):
    beginnings = "kubectl wait raycluster/", "kubectl port-forward ", "export RAY_AUTH_MODE="
    [wait], [forward], [export] = (commands("docs/guides/kubernetes.md", start) for start in beginnings)
    ask = (
        "curl --silent --fail --retry 30 --retry-connrefused --retry-delay 1 "
        '--header "Authorization: Bearer $RAY_AUTH_TOKEN" '
        "--output /dev/null --write-out 'status %{http_code}' http://127.0.0.1:8265/api/jobs/"
    )
    typed = "\n".join([wait, forward, export]).replace("dev", cluster.name)
    assert "status 200" in node.run("bash", "-ec", f"{typed}\ntrap 'kill $!' EXIT\n{ask}", timeout=120).stdout


def test_metrics_need_the_token_without_a_pod_monitor(cluster):
    assert cluster.request("/metrics", None, port=8080)[0] == 401
    assert cluster.request("/metrics", cluster.token, port=8080)[0] == 200


def test_the_grace_period_outlasts_rays_drain(cluster):
    script = "from ray._private import ray_constants; print(ray_constants.RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S)"
    default = cluster.on_head("env", "--unset=RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S", "python", "-c", script).stdout
    assert 0 < float(default) < cluster.pods("worker")[0]["spec"]["terminationGracePeriodSeconds"]


def test_logs_are_json(cluster):
    line = cluster.on_head("head", "-n1", "/tmp/ray/session_latest/logs/gcs_server.out").stdout
    assert json.loads(line)["component"] == "gcs_server"
