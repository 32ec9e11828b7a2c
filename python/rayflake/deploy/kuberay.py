"""KubeRay's RayCluster and RayJob."""

import re
import shlex
from dataclasses import dataclass

from rayflake.deploy.cluster import METRICS_PORT, Cluster, Document, Manifest
from rayflake.deploy.kueue import Queue, check_admissible
from rayflake.deploy.monitoring import pod_monitor
from rayflake.deploy.pod_options import CONTAINER_SECURITY, NO_GPUS, PodOptions, variables, without_empty
from rayflake.deploy.pods import head, labels, worker
from rayflake.deploy.runtime_env import RuntimeEnv
from rayflake.deploy.submitter import submitter

# KubeRay reads this only to learn which features Ray has, so it names the oldest Ray that an image may hold.
RAY_VERSION = "2.56.0"
# How long a finished job's cluster stays, for a last look at its logs and a last scrape of its metrics.
LINGER_S = 60
# Ample for buying nodes and pulling an image. Until it runs, a job holds the nodes that it has.
START_DEADLINE_S = 2 * 3600


@dataclass(frozen=True)
class Job:
    entrypoint: str | None = None
    deadline_s: int | None = None
    start_deadline_s: int | None = START_DEADLINE_S
    retries: int | None = None
    runtime_env: RuntimeEnv | None = None


def raycluster(cluster: Cluster, options: PodOptions, queue: Queue | None) -> Manifest:
    return _manifest("RayCluster", _cluster_spec(cluster, options), cluster, options, queue)


def rayjob(cluster: Cluster, options: PodOptions, queue: Queue | None, job: Job) -> Manifest:
    runtime_env = job.runtime_env or RuntimeEnv("", {})
    asked = {
        "runtimeEnvYAML": runtime_env.text,
        "activeDeadlineSeconds": job.deadline_s,
        "preRunningDeadlineSeconds": job.start_deadline_s,
        "backoffLimit": job.retries,
    }
    spec = {
        "entrypoint": _for_submitter(job.entrypoint or _first_test(cluster)),
        **without_empty(asked),
        "shutdownAfterJobFinishes": True,
        "ttlSecondsAfterFinished": LINGER_S,
        "rayClusterSpec": _cluster_spec(cluster, options),
        "submitterPodTemplate": submitter(cluster, options, runtime_env.submitter_variables),
    }
    manifest = _manifest("RayJob", spec, cluster, options, queue)
    if any(group.worker.gpus for group in cluster.groups) and not job.deadline_s:
        manifest.warnings.append(
            "The job has no deadline, so it holds its GPUs for ever if it hangs. "
            "Pass --deadline, such as --deadline 12h."
        )
    return manifest


def _first_test(cluster: Cluster) -> str:
    """The benchmark, where the cluster has two ranks for it and the image has torch. Otherwise the doctor."""
    running = [group for group in cluster.groups if group.workers]
    gpus = sum(group.workers * group.worker.gpus for group in running)
    # The doctor asks the same of every worker.
    all_have_gpus = running and all(group.worker.gpus for group in running)
    doctor = "rayflake doctor --address auto" + (" --require gpu" if all_have_gpus else "")
    if (gpus or sum(group.workers * group.worker.cpus for group in running)) < 2:
        return doctor
    # Not an import: a torch that is there but broken must fail the job.
    has_torch = 'python -c "import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))" torch'
    return (
        f"if {has_torch}; then rayflake bench allreduce --address auto; "
        f"else echo The image has no torch, so the doctor runs in place of the benchmark.; {doctor}; fi"
    )


def _for_submitter(command: str) -> str:
    """Spell a shell command so that it reaches the head as it was typed.

    KubeRay pastes the entrypoint into the submitter's own script, where `&&`, `>` or `$HOME` would act in the wrong
    pod. Before that, Kubernetes expands `$(NAME)` and halves `$$`.
    """
    if re.fullmatch(r"[\w./-]+(?: [\w@%+=:,./-]+)*", command, re.ASCII):
        return command
    return shlex.join(["bash", "-c", command]).replace("$", "$$")


def _cluster_spec(cluster: Cluster, options: PodOptions) -> Document:
    # Not a RAY_AUTH_TOKEN variable of our own: the operator needs the token too, to ask how a job is doing.
    spec: Document = {"rayVersion": RAY_VERSION, "authOptions": {"mode": "token"}}
    if cluster.autoscaling:
        spec["enableInTreeAutoscaling"] = True
        spec["autoscalerOptions"] = {"version": "v2", "env": variables(NO_GPUS), "securityContext": CONTAINER_SECURITY}
    metrics = {"metrics-export-port": str(METRICS_PORT)}
    spec["headGroupSpec"] = {
        "rayStartParams": {"num-cpus": "0", "num-gpus": "0", **metrics},
        "template": head(cluster, options),
    }
    spec["workerGroupSpecs"] = [
        {
            "groupName": group.name,
            "labels": group.ray_labels,
            "replicas": group.workers,
            "minReplicas": group.workers,
            "maxReplicas": group.max_workers,
            "rayStartParams": {"num-cpus": str(group.worker.cpus), "num-gpus": str(group.worker.gpus), **metrics},
            "template": worker(cluster, group, options),
        }
        for group in cluster.groups
    ]
    return spec


def _manifest(kind: str, spec: Document, cluster: Cluster, options: PodOptions, queue: Queue | None) -> Manifest:
    warnings = check_admissible(cluster, has_submitter=kind == "RayJob") if queue else []
    metadata = options.metadata(cluster.name, queue.labels() if queue else None)
    documents: list[Document] = [{"apiVersion": "ray.io/v1", "kind": kind, "metadata": metadata, "spec": spec}]
    if cluster.pod_monitor:
        documents.append(pod_monitor(options.metadata(cluster.name), labels(cluster)))
    notes = [
        "This needs KubeRay 1.6 or later. For 1.5.1, which lacks preRunningDeadlineSeconds, pass --start-deadline none."
        if "preRunningDeadlineSeconds" in spec
        else "This needs KubeRay 1.5.1 or later.",
        "KubeRay makes Ray's token, and keeps it in a Secret that has the name of the RayCluster.",
        *options.notes(),
    ]
    if any(group.worker.efa_devices for group in cluster.groups):
        notes.append(
            "EFA needs the eks-efa image, and nodes whose container runtime lifts the limit on locked memory. "
            "No capability does that for a user other than root, so the pods stay at the restricted level."
        )
    return Manifest(documents, notes, warnings)
