"""What keeps one pod of a job from running, in kubelet's words."""

import re
from collections.abc import Iterator

from rayflake.jobs.failure import out_of_memory
from rayflake.jobs.kuberay.events import condition_of, first_seen, last_seen, seconds, span_of
from rayflake.jobs.kuberay.kubectl import Object
from rayflake.jobs.kuberay.patience import FOR_A_NODE_S, FOR_AN_OBJECT_S, missing, once_it_lasts
from rayflake.jobs.kuberay.scheduling import unscheduled
from rayflake.jobs.kuberay.snapshot import Snapshot, mounts_a_secrets_store, role_of
from rayflake.jobs.report import Reason

_PULL_STATES = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
# The registry's answers. containerd says "not found" of its own snapshots and blobs too, and a new pull mends those.
_REGISTRY_LACKS_IT = re.compile(
    r"(?:failed to resolve|httpReadSeeker).*not found|manifest unknown|name unknown|no match for platform",
    re.IGNORECASE,
)
_REGISTRY_DENIES_IT = re.compile(
    r"access denied|\b(?:denied|unauthorized): |40[13] (?:Unauthorized|Forbidden)|no basic auth|authorization failed",
    re.IGNORECASE,
)
# kubelet's other reasons to make no container are of its own caches and disks.
_BAD_SETTINGS = re.compile(r"couldn't find key|runAsNonRoot|breaks non-root policy")
_SET_UP_FAULTS = ("FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox")
_CRASHES_UNTOLD, _CRASHES_BORNE = 3, 5


def _set_up_at(pod: Object) -> float | None:
    """When it had its volumes and its network."""
    status = pod.get("status", {})
    if condition_of(status, "PodReadyToStartContainers", "False"):
        return None
    ready = condition_of(status, "PodReadyToStartContainers", "True")
    return seconds(ready.get("lastTransitionTime") or status.get("startTime")) or None


def _failed_pull(state: Object, events: list[Object], now: float) -> Reason:
    failures = [event for event in events if event["message"].startswith("Failed to pull image")]
    message = failures[-1]["message"] if failures else state.get("message", "")
    cause = message.rpartition("failed to resolve reference")[2].partition('": ')[2] or message
    text = f"A node can't pull the image: {cause}"
    if state["reason"] in ("InvalidImageName", "ErrImageNeverPull"):
        return Reason("pull-failed", text, "Fix the image's name or its pull policy, and submit again.", fatal=True)
    answer = next((each for each in (_REGISTRY_DENIES_IT, _REGISTRY_LACKS_IT) if each.search(message)), None)
    if not answer:
        return Reason("pull-failed", f"A node failed to pull the image: {cause}", "It will try again.")
    alike = [event for event in failures if answer.search(event["message"])]
    # A pod shows its last failure all through the next pull, which may take minutes and succeed.
    if not alike or any(event["reason"] == "Pulling" and last_seen(event) > last_seen(alike[-1]) for event in events):
        lasted = 0.0
    elif state["reason"] == "ErrImagePull":
        # It has just failed again. After some minutes kubelet drops most of a pod's events.
        lasted = now - min(map(first_seen, alike))
    else:
        lasted = span_of(alike)
    advice = "See that the nodes know the registry by that name and may read it; --pull-secret names a login."
    patience = FOR_A_NODE_S if answer is _REGISTRY_DENIES_IT else FOR_AN_OBJECT_S
    return once_it_lasts(Reason("pull-failed", text, advice), lasted, patience)


def _time_to_make_secrets(snapshot: Snapshot) -> float:
    """The Secrets Store CSI driver makes a Secret only once some pod has mounted its volume."""
    mounted = [_set_up_at(pod) for pod in snapshot.ray_pods if mounts_a_secrets_store(pod["spec"])]
    return snapshot.now - max((at or snapshot.now for at in mounted), default=0)


def _not_made(pod: Object, message: str, snapshot: Snapshot) -> Reason:
    lasted = snapshot.now - (_set_up_at(pod) or snapshot.now)
    if lacking := re.search(r'secret "([^"]+)" not found', message):
        lasted = min(lasted, _time_to_make_secrets(snapshot))
        return once_it_lasts(missing("Secret", lacking[1]), lasted, FOR_AN_OBJECT_S)
    if lacking := re.search(r'configmap "([^"]+)" not found', message):
        return once_it_lasts(missing("ConfigMap", lacking[1]), lasted, FOR_AN_OBJECT_S)
    text = f"The pod of {role_of(pod)} can't start: {message}"
    if _BAD_SETTINGS.search(message):
        return once_it_lasts(Reason("bad-container", text), lasted, FOR_AN_OBJECT_S)
    return Reason("bad-container", text, "It will try again.")


def doctors_finding(output: str, lasted_s: float) -> Reason | None:
    found = re.findall(r"(?m)^fail +\S+ +(.*)\n +cause: +(.*)\n +fix: +(.*)", output)
    if not found:
        return None
    summary, cause, fix = found[0]
    reason = Reason("doctor", f"The doctor stopped a worker: {summary}. {cause}", fix)
    return once_it_lasts(reason, lasted_s, FOR_A_NODE_S)


def _of_container(pod: Object, status: Object, snapshot: Snapshot) -> Reason | None:
    state = status.get("state", {})
    waiting = state.get("waiting") or {}
    ended = state.get("terminated") or status.get("lastState", {}).get("terminated") or {}
    if waiting.get("reason") in _PULL_STATES:
        return _failed_pull(waiting, snapshot.events_of(pod), snapshot.now)
    if waiting.get("reason") in ("CreateContainerConfigError", "CreateContainerError"):
        return _not_made(pod, waiting.get("message", ""), snapshot)
    if ended.get("reason") == "OOMKilled":
        own: Object = next((each for each in pod["spec"]["containers"] if each["name"] == status["name"]), {})
        limit = own.get("resources", {}).get("limits", {}).get("memory")
        return out_of_memory(pod["metadata"]["name"], limit, is_head=role_of(pod) == "the head")
    if not ended.get("exitCode"):
        return None
    crashes, lasted = status.get("restartCount", 0), 0.0
    if crashes >= _CRASHES_BORNE and "running" not in state:
        lasted = seconds(ended.get("finishedAt")) - (_set_up_at(pod) or snapshot.now)
    if status["name"] == "doctor" and (finding := doctors_finding(ended.get("message", ""), lasted)):
        return finding
    if waiting and crashes >= _CRASHES_UNTOLD:
        text = f"The container {status['name']} of {role_of(pod)} keeps ending with status {ended['exitCode']}"
        reason = Reason("crash", text, "Its log is in `kubectl logs` while the pod lasts.")
        return once_it_lasts(reason, lasted, FOR_A_NODE_S)
    return None


def _not_set_up(pod: Object, event: Object, snapshot: Snapshot) -> Reason:
    if not (lacking := re.search(r'secret "([^"]+)" not found', event["message"])):
        return Reason("pod-setup", f"Waiting: {event['message']}")
    alike = [each for each in snapshot.events_of(pod) if lacking[0] in each["message"]]
    lasted = min(span_of(alike), _time_to_make_secrets(snapshot))
    return once_it_lasts(missing("Secret", lacking[1]), lasted, FOR_AN_OBJECT_S)


def reasons_of(pod: Object, snapshot: Snapshot, image_bytes: int | None) -> Iterator[Reason]:
    status, events = pod.get("status", {}), snapshot.events_of(pod)
    if message := condition_of(status, "PodScheduled", "False").get("message"):
        yield unscheduled(pod, message, snapshot)
    if status.get("reason") == "Evicted":
        yield Reason("evicted", f"The pod {pod['metadata']['name']} was evicted: {status.get('message', '')}")
    containers = [*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])]
    yield from filter(None, (_of_container(pod, each, snapshot) for each in containers))
    last = events[-1] if events and status.get("phase") == "Pending" else {}
    if last.get("reason") == "Pulling":
        size = f", which is up to {image_bytes / 1e6:,.0f} MB" if image_bytes else ""
        yield Reason("pull", f"Waiting for a node to pull the image{size}")
    elif last.get("reason") in _SET_UP_FAULTS and not condition_of(status, "PodReadyToStartContainers", "True"):
        yield _not_set_up(pod, last, snapshot)
