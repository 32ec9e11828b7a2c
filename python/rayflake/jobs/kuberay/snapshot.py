"""A RayJob and the objects that belong to it, at one moment."""

import time
from dataclasses import dataclass, field

from rayflake.jobs.kuberay.events import created, last_seen
from rayflake.jobs.kuberay.kubectl import Kubectl, Object

ENDS = ("Complete", "Failed", "ValidationFailed")


@dataclass(frozen=True)
class Snapshot:
    job: Object
    ray_pods: list[Object] = field(default_factory=list)
    # Oldest first.
    submitters: list[Object] = field(default_factory=list)
    # Oldest first, by when each last happened.
    events: list[Object] = field(default_factory=list)
    workload: Object | None = None
    now: float = field(default_factory=time.time)

    @property
    def status(self) -> Object:
        return dict(self.job.get("status") or {})

    @property
    def stage(self) -> str:
        return str(self.status.get("jobDeploymentStatus", ""))

    @property
    def has_started(self) -> bool:
        """Whether Ray has the job."""
        return bool(self.status.get("jobStatus"))

    @property
    def annotations(self) -> dict[str, str]:
        return dict(self.job["metadata"].get("annotations") or {})

    def events_of(self, each: Object) -> list[Object]:
        return [event for event in self.events if event["involvedObject"].get("uid") == each["metadata"]["uid"]]


def role_of(pod: Object) -> str:
    kind = pod["metadata"].get("labels", {}).get("ray.io/node-type")
    return {"head": "the head", "worker": "a worker"}.get(kind, "the submitter")


def mounts_a_secrets_store(spec: Object) -> bool:
    """GKE's copy of the driver has another name."""
    return any(each.get("csi", {}).get("driver", "").startswith("secrets-store") for each in spec.get("volumes", []))


def _is_about(event: Object, job: Object, uids: set[str]) -> bool:
    about, metadata = event["involvedObject"], job["metadata"]
    if about.get("uid") in uids:
        return True
    # An earlier job of this name may have left events.
    names = {"RayCluster": job.get("status", {}).get("rayClusterName"), "Job": metadata["name"]}
    is_recent = last_seen(event) >= created(job)
    return is_recent and bool(about.get("name") == names.get(about.get("kind"), ""))


def take_snapshot(kubectl: Kubectl, name: str) -> Snapshot:
    return snapshot_of(kubectl, kubectl.get("rayjob", name))


def snapshot_of(kubectl: Kubectl, job: Object) -> Snapshot:
    metadata, name, bare = job["metadata"], job["metadata"]["name"], Snapshot(job)
    cluster = bare.status.get("rayClusterName")
    ray_pods = kubectl.items("pods", f"--selector=ray.io/cluster={cluster}") if cluster else []
    submitters = [
        pod
        for pod in kubectl.items("pods", f"--selector=job-name={name}")
        if pod["metadata"]["creationTimestamp"] >= metadata["creationTimestamp"]
    ]
    submitters.sort(key=lambda pod: pod["metadata"]["creationTimestamp"])
    events, workloads = [], []
    if bare.status.get("jobStatus") not in ("RUNNING", "SUCCEEDED") or bare.stage == "Failed":
        uids = {each["metadata"]["uid"] for each in (job, *ray_pods, *submitters)}
        own = (each for each in kubectl.items_if_allowed("events") if _is_about(each, job, uids))
        events = sorted(({"reason": "", "message": ""} | each for each in own), key=last_seen)
    if job["spec"].get("suspend"):
        selector = f"--selector=kueue.x-k8s.io/job-uid={metadata['uid']}"
        workloads = kubectl.items_if_allowed("workloads.kueue.x-k8s.io", selector)
    return Snapshot(job, ray_pods, submitters, events, workloads[0] if workloads else None)
