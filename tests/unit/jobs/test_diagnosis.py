"""A job is ended only for a cause that has lasted, and every wait is explained."""

import time

import pytest

from rayflake.jobs.console import Log
from rayflake.jobs.kuberay.job import RayJob
from support.snapshots import (
    CLUSTER,
    SECRETS_STORE,
    StandInKubectl,
    ago,
    condition,
    event,
    in_the_newer_form,
    pod,
    rayjob,
    stuck_pod,
)

PULL = 'Failed to pull image "r/a:1": failed to pull and unpack image "r/a:1": '
NO_LOGIN = (
    PULL + 'failed to resolve reference "r/a:1": pull access denied, authorization failed: no basic auth credentials'
)
NO_IMAGE = PULL + 'failed to resolve reference "r/a:1": r/a:1: not found'
FINDING = "fail  gpu  CUDA can't start\n      cause: it is not yet initialized\n      fix: Wait for it.\n"
FORBIDDEN = 'Failed to create Pod a/b, pods "tune-x" is forbidden: violates PodSecurity "restricted:latest"'
QUOTA = 'Failed to create Pod a/b, pods "tune-x" is forbidden: exceeded quota: gpus, requested: 8'
OF_CLUSTER, OF_JOB = ("RayCluster", CLUSTER), ("Job", "tune")


def pulling(message, first, last, state="ImagePullBackOff", then=()):
    return StandInKubectl([stuck_pod(state)], [event("Failed", message, first, last), *then])


@pytest.mark.parametrize(
    "cause",
    [
        "failed to prepare extraction snapshot: parent snapshot sha256:1 does not exist: not found",
        "failed to extract layer: content digest sha256:1: not found",
        "failed to extract layer: mkdir /var/lib/containerd/a: permission denied",
        'failed to resolve reference "r/forbidden-planet:1": dial tcp: i/o timeout',
        "failed to copy: unexpected status 503 Service Unavailable",
    ],
)
def test_a_pull_that_fails_on_the_node_or_on_the_way_is_left_to_kubelet(cause):
    assert pulling(PULL + cause, 900, 0, "ErrImagePull").verdicts() == {"pull-failed": False}


@pytest.mark.parametrize(
    ("message", "first", "last", "state", "is_hopeless"),
    [
        (NO_LOGIN, 0, 0, "ErrImagePull", False),
        (NO_LOGIN, 200, 10, "ImagePullBackOff", False),
        # Its next try is still to come.
        (NO_LOGIN, 400, 220, "ImagePullBackOff", False),
        (NO_LOGIN, 400, 220, "ErrImagePull", True),
        (NO_LOGIN, 400, 10, "ImagePullBackOff", True),
        (NO_IMAGE, 40, 0, "ErrImagePull", False),
        (NO_IMAGE, 180, 0, "ImagePullBackOff", True),
    ],
)
def test_a_registrys_refusal_must_have_been_repeated_for_minutes(message, first, last, state, is_hopeless):
    assert pulling(message, first, last, state).verdicts() == {"pull-failed": is_hopeless}


def test_a_long_pull_after_a_failed_one_is_waited_for():
    cluster = pulling(NO_LOGIN, 600, 600, "ErrImagePull", [event("Pulling", "Pulling image", 601, 588)])
    assert cluster.verdicts() == {"pull-failed": False, "pull": False}


@pytest.mark.parametrize(
    ("message", "set_up", "verdict"),
    [
        ("services have not yet been read at least once, cannot construct envvars", 900, {"bad-container": False}),
        ("failed to sync secret cache: timed out waiting for the condition", 900, {"bad-container": False}),
        ("couldn't find key token in Secret a/b", 5, {"bad-container": False}),
        ("couldn't find key token in Secret a/b", 900, {"bad-container": True}),
        ('secret "hf" not found', 5, {"missing-secret": False}),
        ('secret "hf" not found', 900, {"missing-secret": True}),
        ('configmap "a" not found', 900, {"missing-configmap": True}),
    ],
)
def test_a_container_that_kubelet_cannot_make(message, set_up, verdict):
    assert StandInKubectl([stuck_pod("CreateContainerConfigError", message, set_up)]).verdicts() == verdict


@pytest.mark.parametrize(("mounted", "is_hopeless"), [(None, False), (5, False), (900, True)])
def test_a_secret_may_come_when_another_pod_mounts_a_secrets_store(mounted, is_hopeless):
    head = stuck_pod("CreateContainerConfigError", 'secret "hf" not found', role="head")
    conditions = [condition("PodReadyToStartContainers", "True", mounted)] if mounted else []
    cluster = StandInKubectl([head, pod(volumes=[SECRETS_STORE], conditions=conditions)])
    assert cluster.verdicts() == {"missing-secret": is_hopeless}


@pytest.mark.parametrize(("first", "is_hopeless"), [(3, False), (300, True)])
def test_a_secret_that_a_volume_lacks(first, is_hopeless):
    failure = event("FailedMount", 'MountVolume.SetUp failed for volume "a" : secret "hf" not found', first)
    assert StandInKubectl([pod()], [failure]).verdicts() == {"missing-secret": is_hopeless}


@pytest.mark.parametrize(("name", "kind"), [("doctor", "doctor"), ("ray", "crash")])
@pytest.mark.parametrize(("restarts", "set_up", "is_hopeless"), [(3, 900, False), (6, 60, False), (6, 400, True)])
def test_a_container_must_have_failed_often_and_for_long(name, kind, restarts, set_up, is_hopeless):
    end = {"terminated": {"exitCode": 1, "message": FINDING, "finishedAt": ago(0)}}
    status = {
        "name": name,
        "restartCount": restarts,
        "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": end,
    }
    worker = pod(conditions=[condition("PodReadyToStartContainers", "True", set_up)], initContainerStatuses=[status])
    assert StandInKubectl([worker]).verdicts() == {kind: is_hopeless}


@pytest.mark.parametrize(("started", "is_hopeless"), [(20, False), (400, True)])
def test_a_doctor_that_loops_gets_its_tries(started, is_hopeless):
    worker = pod(initContainerStatuses=[{"name": "doctor", "state": {"running": {"startedAt": ago(started)}}}])
    assert StandInKubectl([worker], doctors_log=FINDING).verdicts() == {"doctor": is_hopeless}


@pytest.mark.parametrize("form", [dict, in_the_newer_form])
@pytest.mark.parametrize(
    ("reason", "about"),
    [("FailedToCreateHeadPod", OF_CLUSTER), ("FailedToCreateWorkerPod", OF_CLUSTER), ("FailedCreate", OF_JOB)],
)
def test_a_refusal_counts_only_while_the_pod_is_still_lacking(reason, about, form):
    cluster = StandInKubectl(events=[form(event(reason, FORBIDDEN, 5, 5, about))])
    assert cluster.verdicts() == {"refused": False}
    cluster.events = [form(event(reason, FORBIDDEN, 900, 800, about))]
    assert cluster.verdicts() == {"refused": True}
    cluster.pods, cluster.submitters = [pod("head", 700), pod("worker", 700)], [pod("submitter", 700)]
    assert cluster.verdicts() == {"starting": False}


def test_a_refusal_that_a_wait_for_quota_has_followed_is_over():
    events = [event("FailedCreate", FORBIDDEN, 900, 900, OF_JOB), event("FailedCreate", QUOTA, 890, 0, OF_JOB)]
    assert StandInKubectl(events=events).verdicts() == {"quota": False}


@pytest.mark.parametrize(
    ("first", "now", "verdict"),
    [
        (FORBIDDEN, FORBIDDEN, {"refused": True}),
        (FORBIDDEN, QUOTA, {"quota": False}),
        (QUOTA, FORBIDDEN, {"refused": False}),
        (FORBIDDEN, 'pods "a" is forbidden: status unknown for quota: gpus', {"refused": False}),
        (FORBIDDEN, None, {"starting": False}),
    ],
)
def test_kuberays_last_try_counts_and_not_its_first(first, now, verdict):
    conditions = [condition("HeadPodReady", "False", 900), *[condition("ReplicaFailure", "True", 900, now)] * bool(now)]
    events = [in_the_newer_form(event("FailedToCreateHeadPod", first, 900, 900, OF_CLUSTER))]
    assert StandInKubectl([], events, rayjob(rayClusterStatus={"conditions": conditions})).verdicts() == verdict


def test_an_event_of_the_jobs_first_second_is_its_own_and_an_earlier_one_is_not():
    job, refusal = rayjob(10), event("FailedToCreateHeadPod", QUOTA, 60, 60, OF_CLUSTER)
    assert StandInKubectl([], [in_the_newer_form(refusal)], job).verdicts() == {"starting": False}
    refusal |= dict.fromkeys(("firstTimestamp", "lastTimestamp"), job["metadata"]["creationTimestamp"])
    assert StandInKubectl([], [in_the_newer_form(refusal)], job).verdicts() == {"quota": False}


@pytest.mark.parametrize("form", [dict, in_the_newer_form])
@pytest.mark.parametrize(
    ("reason", "message", "shown"),
    [
        ("FailedScheduling", "Failed to schedule pod, all instance types exceed limits", "exceed limits"),
        ("InsufficientCapacityError", "NodeClaim a nominated for this pod failed to launch: no p5", "no p5"),
        ("NotTriggerScaleUp", "pod didn't trigger scale-up: 2 max size reached, 1 in backoff", "1 in backoff, 2 max"),
        ("FailedScaleUp", "Node scale up in zones a associated with this pod failed: quota exceeded", "quota exceeded"),
    ],
)
def test_why_no_node_is_started_is_shown_until_one_is(reason, message, shown, form):
    worker = pod(conditions=[condition("PodScheduled", "False", 900, "0/3 nodes are available: 3 Insufficient cpu.")])
    schedulers = event("FailedScheduling", "0/3 nodes are available", 900, 0)
    events = [event("Nominated", "", 500, 500), form(event(reason, message, 900, 60)), schedulers]
    [refused] = StandInKubectl([worker], events).reasons()
    assert (refused.kind, refused.fatal, shown in refused.text, "Insufficient cpu" in refused.text) == (
        "no-node",
        False,
        True,
        True,
    )
    assert StandInKubectl([worker], [*events, event("TriggeredScaleUp", "", 5, 5)]).verdicts() == {"new-node": False}


def test_an_event_may_have_no_message():
    silent = {key: value for key, value in event("Failed", "").items() if key != "message"}
    assert StandInKubectl([stuck_pod("ErrImagePull")], [silent]).verdicts() == {"pull-failed": False}


@pytest.mark.parametrize(("age", "is_hopeless"), [(5, False), (300, True)])
def test_a_claim_or_a_queue_may_be_about_to_be_made(age, is_hopeless):
    worker = pod(age=age, conditions=[condition("PodScheduled", "False", age, 'persistentvolumeclaim "a" not found')])
    assert StandInKubectl([worker]).verdicts() == {"missing-claim": is_hopeless}
    job, held = rayjob(age), condition("QuotaReserved", "False", age, "LocalQueue a doesn't exist")
    job["spec"]["suspend"], job["metadata"]["labels"] = True, {"kueue.x-k8s.io/queue-name": "a"}
    assert StandInKubectl(job=job, workloads=[{"status": {"conditions": [held]}}]).verdicts() == {
        "missing-queue": is_hopeless
    }


class Followed:
    """Follows a job as `submit` does, on a clock that only its pauses move. The job succeeds after ten minutes."""

    def __init__(self, monkeypatch, cluster, at_each_pause=lambda _: None):
        self.seconds = 0

        def pause(seconds):
            self.seconds += seconds
            at_each_pause(self.seconds)
            if self.seconds > 600:
                cluster.job["status"] |= {"jobStatus": "SUCCEEDED", "jobDeploymentStatus": "Complete"}

        monkeypatch.setattr(time, "sleep", pause)
        monkeypatch.setattr(time, "monotonic", lambda: self.seconds)
        self.report = RayJob(cluster, "tune").follow(Log(), may_end_it=True)


def lacking_a_secret():
    return StandInKubectl([stuck_pod("CreateContainerConfigError", 'secret "hf" not found', 0)], job=rayjob(0))


def test_submit_ends_a_job_once_its_fault_has_lasted(monkeypatch):
    followed = Followed(monkeypatch, cluster := lacking_a_secret())
    assert (followed.report.state, followed.report.reasons[0].kind) == ("failed", "missing-secret")
    assert 119 <= followed.seconds < 130
    assert cluster.changes[0] == "patch"


def test_submit_leaves_a_job_whose_fault_passes_even_if_its_own_clock_is_ahead(monkeypatch):
    def mend(seconds):
        if seconds > 90:
            cluster.pods = [pod()]

    cluster = lacking_a_secret()
    # As the cluster's clock would have it, were it an hour behind.
    cluster.job, cluster.pods = rayjob(3600), [stuck_pod("CreateContainerConfigError", 'secret "hf" not found', 3600)]
    assert (Followed(monkeypatch, cluster, mend).report.state, cluster.changes) == ("succeeded", [])


def test_submit_leaves_a_job_whose_long_wait_has_another_cause_for_a_moment(monkeypatch):
    def waiting(message):
        return [pod(age=0, conditions=[condition("PodScheduled", "False", 0, message)])]

    def change(seconds):
        cluster.pods = waiting('persistentvolumeclaim "a" not found' if 300 < seconds < 330 else "no node")

    cluster = StandInKubectl(waiting("no node"), job=rayjob(0))
    assert (Followed(monkeypatch, cluster, change).report.state, cluster.changes) == ("succeeded", [])
