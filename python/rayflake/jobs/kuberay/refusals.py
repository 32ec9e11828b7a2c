"""Why Kubernetes has not made a pod of a job."""

import re
from collections.abc import Iterator

from rayflake.jobs.kuberay.events import condition_of, created, first_seen, last_seen, seconds
from rayflake.jobs.kuberay.kubectl import Object
from rayflake.jobs.kuberay.patience import FOR_AN_OBJECT_S, missing, once_it_lasts
from rayflake.jobs.kuberay.snapshot import Snapshot
from rayflake.jobs.report import Reason

# "Forbidden" is also how the API server says that it, or a controller that it relies on, is not ready.
_NOT_READY = re.compile(r"not yet ready|status unknown for quota|at this time|failed calling webhook|timed? ?out")


def _reason_in(message: str, lasted_s: float) -> Iterator[Reason]:
    if account := re.search(r'serviceaccount "([^"]+)" not found', message):
        yield once_it_lasts(missing("service account", account[1]), lasted_s, FOR_AN_OBJECT_S)
    elif quota := re.search(r"exceeded quota: ([^,]+)", message):
        text = f"Waiting for room in the namespace's ResourceQuota `{quota[1]}`"
        yield Reason("quota", text, "`kubectl describe quota` shows what is in use.")
    elif refusal := re.search(
        r"(?:is forbidden|is invalid|denied the request|denied request): (.*)", message, re.DOTALL
    ):
        text = f"Kubernetes refuses a pod of the job: {refusal[1]}"
        if _NOT_READY.search(refusal[1]):
            yield Reason("refused", text, "It will try again.")
        else:
            yield once_it_lasts(
                Reason("refused", text, "Fix the settings, and submit again."), lasted_s, FOR_AN_OBJECT_S
            )


def _is_past(event: Object, snapshot: Snapshot) -> bool:
    """An event stays for an hour. What counts is whether anything was made since."""
    kind = event["involvedObject"].get("kind")
    if kind == "RayJob" and snapshot.stage == "Running":
        return True
    pods = snapshot.submitters if kind == "Job" else snapshot.ray_pods
    if event["reason"] == "FailedToCreateWorkerPod":
        wanted = snapshot.job["spec"].get("rayClusterSpec", {}).get("workerGroupSpecs", [])
        return len(pods) > sum(group.get("replicas", 0) for group in wanted)
    return any(created(pod) >= int(last_seen(event)) for pod in pods)


def refusals(snapshot: Snapshot) -> Iterator[Reason]:
    events = [each for each in snapshot.events if each["reason"].startswith(("FailedToCreate", "FailedCreate"))]
    events = [each for each in events if each["involvedObject"].get("kind") != "Pod"]
    cluster = snapshot.status.get("rayClusterStatus") or {}
    # KubeRay keeps this true to its last try, while a repeated event keeps the words of the first.
    if failure := condition_of(cluster, "ReplicaFailure", "True"):
        since = seconds(failure.get("lastTransitionTime")) or snapshot.now
        # The quota is asked last. A pod that once got as far has passed all else, and the time is of that wait.
        got_further = any("exceeded quota" in each["message"] for each in events)
        yield from _reason_in(failure.get("message", ""), 0 if got_further else snapshot.now - since)
    if cluster.get("conditions"):
        events = [each for each in events if not each["reason"].endswith(("HeadPod", "WorkerPod"))]
    events = [each for each in events if not _is_past(each, snapshot)]
    for reason in dict.fromkeys(each["reason"] for each in events):
        tries = [each for each in events if each["reason"] == reason]
        # The message of each try names another pod.
        words = tries[-1]["message"].rpartition('" is ')[2]
        since = min(first_seen(each) for each in tries if each["message"].endswith(words))
        yield from _reason_in(tries[-1]["message"], snapshot.now - since)
