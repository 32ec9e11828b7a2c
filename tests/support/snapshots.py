"""Made-up objects of a RayJob, in Kubernetes' shapes and words, and a stand-in for kubectl that holds them."""

import time
from dataclasses import dataclass, field
from datetime import UTC, datetime

from rayflake.jobs.kuberay.job import RayJob

CLUSTER = "tune-abcde"
SECRETS_STORE = {"name": "secrets", "csi": {"driver": "secrets-store.csi.k8s.io"}}


def ago(seconds, digits="seconds"):
    return datetime.fromtimestamp(time.time() - seconds, UTC).isoformat(timespec=digits).replace("+00:00", "Z")


def condition(kind, status, age, message=""):
    return {"type": kind, "status": status, "lastTransitionTime": ago(age), "message": message}


def rayjob(age=3000, **status):
    spec = {"rayClusterSpec": {"workerGroupSpecs": [{"replicas": 1}]}}
    spec["rayClusterSpec"]["headGroupSpec"] = {"template": {"spec": {"containers": [{}]}}}
    return {
        "metadata": {"name": "tune", "uid": "tune", "creationTimestamp": ago(age)},
        "spec": spec,
        "status": {"jobDeploymentStatus": "Initializing", "rayClusterName": CLUSTER, **status},
    }


def pod(role="worker", age=2000, volumes=(), **status):
    labels = {"ray.io/node-type": role}
    return {
        "metadata": {"name": role, "uid": role, "labels": labels, "creationTimestamp": ago(age)},
        "spec": {"containers": [{"name": "ray"}], "volumes": list(volumes)},
        "status": {"phase": "Pending", **status},
    }


def stuck_pod(reason, message="", set_up=1000, **options):
    return pod(
        conditions=[condition("PodReadyToStartContainers", "True", set_up)],
        containerStatuses=[{"name": "ray", "state": {"waiting": {"reason": reason, "message": message}}}],
        **options,
    )


def event(reason, message, first=0, last=0, about=("Pod", "worker")):
    involved = {"kind": about[0], "name": about[1], "uid": about[1] if about[0] == "Pod" else "other"}
    times = {"firstTimestamp": ago(first), "lastTimestamp": ago(last)}
    return {"involvedObject": involved, "reason": reason, "message": message, **times}


def in_the_newer_form(old):
    times = {"firstTimestamp": None, "lastTimestamp": None, "eventTime": old["firstTimestamp"].replace("Z", ".250000Z")}
    return old | times | {"series": {"count": 2, "lastObservedTime": old["lastTimestamp"].replace("Z", ".250000Z")}}


@dataclass
class StandInKubectl:
    pods: list = field(default_factory=list)
    events: list = field(default_factory=list)
    job: dict = field(default_factory=rayjob)
    submitters: list = field(default_factory=list)
    workloads: list = field(default_factory=list)
    doctors_log: str = ""
    changes: list = field(default_factory=list)

    def get(self, *_):
        return self.job

    def items(self, _, selector):
        return self.submitters if "job-name" in selector else self.pods

    def items_if_allowed(self, kind, *_):
        return self.events if kind == "events" else self.workloads

    def run(self, verb, *_):
        if verb != "logs":
            self.changes.append(verb)
        return self.doctors_log.encode()

    def reasons(self):
        return RayJob(self, "tune").report().reasons

    def verdicts(self):
        return {reason.kind: reason.fatal for reason in self.reasons()}


# For each file of tests/fixtures/snapshots: the job's state, and a reason's kind and words.
RECORDED = {
    "no-node": ("waiting", "no-node", "didn't match Pod's node affinity/selector"),
    "absent-image": ("waiting", "pull-failed", "can't pull the image"),
    "absent-secret": ("waiting", "missing-secret", "no Secret `absent`"),
    "as-root": ("waiting", "refused", "violates PodSecurity"),
    "deadline": ("failed", "deadline", "passed its deadline"),
    "fails": ("failed", None, ""),
}
