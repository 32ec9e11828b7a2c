"""What keeps one pod of a job from running, in the words of the scheduler and of kubelet."""

import re
from collections.abc import Iterator

from rayflake.submit.failure import out_of_memory
from rayflake.submit.kubectl import Object
from rayflake.submit.report import Reason

_PULL_STATES = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_PULL_IS_HOPELESS = re.compile(
    r"not found|manifest unknown|name unknown|denied|unauthorized|forbidden|no basic auth|authorization failed"
    r"|no match for platform|InvalidImageName|ErrImageNeverPull",
    re.IGNORECASE,
)
_CRASHES_BORNE = 3


def role_of(pod: Object) -> str:
    kind = pod["metadata"].get("labels", {}).get("ray.io/node-type")
    return {"head": "the head", "worker": "a worker"}.get(kind, "the submitter")


def missing(kind: str, name: str) -> Reason:
    return Reason(
        f"missing-{kind.lower().replace(' ', '-')}",
        f"The namespace has no {kind} `{name}`",
        "Create it, or mend its name, and submit again.",
        fatal=True,
    )


def _unscheduled(pod: Object, message: str, events: list[Object]) -> Reason:
    role = role_of(pod)
    claim = re.search(r'persistentvolumeclaim "([^"]+)" not found', message)
    # Kubernetes makes the claim of a scratch volume a moment after its pod.
    if claim and not claim[1].startswith(pod["metadata"]["name"]):
        return missing("claim", claim[1])
    why = re.sub(r"\s*(no new claims to deallocate,\s*)?preemption: .*", "", message, flags=re.DOTALL).rstrip(" .,")
    if any(event["reason"] in ("TriggeredScaleUp", "Nominated") for event in events):
        return Reason("new-node", f"Waiting for a new node for {role}, which the autoscaler is starting")
    text = f"Waiting for a node for {role}: {why}"
    if "PersistentVolumeClaim" in why:
        return Reason("unbound-claim", text, "`kubectl describe pvc` says why it has no volume.")
    if "untolerated taint" in why and "Insufficient" not in why:
        return Reason("taint", text, "If those nodes are meant for it, submit with --toleration KEY=VALUE:EFFECT.")
    flags = "--cpus, --memory, --gpus, --instance-type" if role == "a worker" else "--head-cpu, --head-memory"
    return Reason("no-node", text, f"It starts when one fits. Otherwise add nodes, or change {flags}.")


def _failed_pull(state: Object, events: list[Object]) -> Reason:
    told = [event["message"] for event in events if event["message"].startswith("Failed to pull image")]
    message = told[-1] if told else state.get("message", "")
    cause = message.rpartition("failed to resolve reference")[2].partition('": ')[2] or message
    if _PULL_IS_HOPELESS.search(f"{state['reason']} {message}"):
        advice = "See that the nodes know the registry by that name and may read it; --pull-secret names a login."
        return Reason("pull-failed", f"A node can't pull the image: {cause}", advice, fatal=True)
    return Reason("pull-failed", f"A node failed to pull the image: {cause}", "It will try again.")


def doctors_finding(output: str) -> Reason | None:
    found = re.findall(r"(?m)^fail +\S+ +(.*)\n +cause: +(.*)\n +fix: +(.*)", output)
    if not found:
        return None
    summary, cause, fix = found[0]
    return Reason("doctor", f"The doctor stopped a worker: {summary}. {cause}", fix, fatal=True)


def _of_container(pod: Object, status: Object, events: list[Object]) -> Reason | None:
    waiting = status.get("state", {}).get("waiting") or {}
    ended = status.get("state", {}).get("terminated") or status.get("lastState", {}).get("terminated") or {}
    if waiting.get("reason") in _PULL_STATES:
        return _failed_pull(waiting, events)
    if waiting.get("reason") == "CreateContainerConfigError":
        lacking = re.search(r'(secret|configmap) "([^"]+)" not found', message := waiting.get("message", ""))
        if lacking:
            return missing({"secret": "Secret", "configmap": "ConfigMap"}[lacking[1]], lacking[2])
        is_passing = "timed out" in message or "failed to sync" in message
        return Reason("bad-container", f"The pod of {role_of(pod)} can't start: {message}", fatal=not is_passing)
    if ended.get("reason") == "OOMKilled":
        own: Object = next((each for each in pod["spec"]["containers"] if each["name"] == status["name"]), {})
        limit = own.get("resources", {}).get("limits", {}).get("memory")
        return out_of_memory(pod["metadata"]["name"], limit, is_head=role_of(pod) == "the head")
    if status["name"] == "doctor" and ended.get("exitCode"):
        return doctors_finding(ended.get("message", ""))
    if ended.get("exitCode") and waiting and status.get("restartCount", 0) >= _CRASHES_BORNE:
        text = f"The container {status['name']} of {role_of(pod)} keeps ending with status {ended['exitCode']}"
        return Reason("crash", text, "Its log is in `kubectl logs` while the pod lasts.", fatal=True)
    return None


def reasons_of(pod: Object, events: list[Object], image_bytes: int | None) -> Iterator[Reason]:
    status = pod.get("status", {})
    for condition in status.get("conditions", []):
        if (condition["type"], condition["status"]) == ("PodScheduled", "False") and condition.get("message"):
            yield _unscheduled(pod, condition["message"], events)
    if status.get("reason") == "Evicted":
        yield Reason("evicted", f"The pod {pod['metadata']['name']} was evicted: {status.get('message', '')}")
    containers = [*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])]
    yield from filter(None, (_of_container(pod, each, events) for each in containers))
    last = events[-1] if events and status.get("phase") == "Pending" else {}
    if last.get("reason") == "Pulling":
        size = f", which is up to {image_bytes / 1e6:,.0f} MB" if image_bytes else ""
        yield Reason("pull", f"Waiting for a node to pull the image{size}")
    elif last.get("reason") in ("FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox"):
        lacking = re.search(r'secret "([^"]+)" not found', last["message"])
        yield missing("Secret", lacking[1]) if lacking else Reason("pod-setup", f"Waiting: {last['message']}")
