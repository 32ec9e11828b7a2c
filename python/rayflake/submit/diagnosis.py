"""From a snapshot of a RayJob to a report: what it waits for, or why it ended."""

import re
from collections.abc import Iterator

import msgspec

from rayflake.deploy.values import QUEUE_LABEL
from rayflake.submit.failure import out_of_memory
from rayflake.submit.job import COMMIT_KEY, IMAGE_KEY
from rayflake.submit.kubectl import Object
from rayflake.submit.pod_reasons import missing, reasons_of
from rayflake.submit.report import Reason, Report, State
from rayflake.submit.snapshot import ENDS, Snapshot

SIZE_KEY = "rayflake/image-bytes"
# Why rayflake ended the job. It outlasts the pods that showed it.
ENDED_KEY = "rayflake/ended"
STOPPED = Reason("stopped", "`rayflake stop` ended it")
_OPERATORS_SECONDS = 30


def _in_the_queue(snapshot: Snapshot) -> Reason:
    queue = snapshot.job["metadata"].get("labels", {}).get(QUEUE_LABEL)
    if not queue:
        return Reason("suspended", "The RayJob is suspended", "Set its spec.suspend to false to let it run.")
    conditions = (snapshot.workload or {}).get("status", {}).get("conditions", [])
    held: Object = next(
        (each for each in conditions if (each["type"], each["status"]) == ("QuotaReserved", "False")), {}
    )
    message = held.get("message", "")
    if re.search(r"LocalQueue \S+ doesn't exist", message):
        return missing("queue", queue)
    text = f"Waiting in the queue `{queue}`" + f": {message}" * bool(message)
    if "maximum capacity" in message or "unavailable in ClusterQueue" in message:
        return Reason("quota", text, "That is more than its whole quota. Ask for less, or have the quota raised.")
    return Reason("quota", text, "It starts when Kueue has quota for all its pods.")


def _in_events(snapshot: Snapshot) -> Iterator[Reason]:
    """Of pods that were never made, or that are gone."""
    for event in snapshot.events:
        message = event.get("message", "")
        if "OOMKilled" in message and (pod := re.search(r"Pod \S+/([\w.-]+)", message)):
            if all(pod[1] != each["metadata"]["name"] for each in snapshot.ray_pods):
                yield out_of_memory(pod[1], None, is_head="Head" in event["reason"])
        elif event["reason"].startswith(("FailedToCreate", "FailedCreate")) and not snapshot.has_started:
            if account := re.search(r'serviceaccount "([^"]+)" not found', message):
                yield missing("service account", account[1])
            elif quota := re.search(r"exceeded quota: ([^,]+)", message):
                text = f"Waiting for room in the namespace's ResourceQuota `{quota[1]}`"
                yield Reason("quota", text, "`kubectl describe quota` shows what is in use.")
            elif refusal := re.search(r"(?:is forbidden|is invalid|denied the request): (.*)", message, re.DOTALL):
                text = f"Kubernetes refuses a pod of the job: {refusal[1]}"
                yield Reason("refused", text, "Mend the settings, and submit again.", fatal=True)


def _troubles(snapshot: Snapshot) -> Iterator[Reason]:
    size = snapshot.annotations.get(SIZE_KEY, "")
    for pod in (*snapshot.ray_pods, *snapshot.submitters):
        yield from reasons_of(pod, snapshot.events_of(pod), int(size) if size.isdecimal() else None)
    yield from _in_events(snapshot)


def _waits_for(snapshot: Snapshot) -> list[Reason]:
    if snapshot.job["spec"].get("suspend"):
        return [_in_the_queue(snapshot)]
    if not snapshot.status and snapshot.age_of(snapshot.job) > _OPERATORS_SECONDS:
        advice = "See that its operator runs, and watches this namespace."
        return [Reason("no-operator", "KubeRay has not taken the job", advice)]
    return list(_troubles(snapshot)) or [Reason("starting", "Waiting for Ray to start")]


def _ended_by_us(snapshot: Snapshot) -> Reason | None:
    try:
        return msgspec.json.decode(snapshot.annotations.get(ENDED_KEY, ""), type=Reason)
    except msgspec.DecodeError:
        return None


def _why_it_failed(snapshot: Snapshot) -> Iterator[Reason]:
    reason, message = snapshot.status.get("reason"), snapshot.status.get("message", "")
    if reason == "DeadlineExceeded":
        yield Reason("deadline", "It passed its deadline", "Give it longer with --deadline.")
    elif reason == "PreRunningDeadlineExceeded":
        yield Reason("deadline", "It had not started by its --start-deadline")
    elif "failed with exit code" not in message and message:
        yield Reason("kuberay", f"KubeRay says: {message.splitlines()[0]}")
    yield from (each for each in _troubles(snapshot) if each.kind in ("out-of-memory", "evicted") or each.fatal)


def report_of(snapshot: Snapshot) -> Report:
    status, code = snapshot.status, None
    state: State
    if (ours := _ended_by_us(snapshot)) and status.get("jobStatus") != "SUCCEEDED":
        state, reasons = "stopped" if ours.kind == STOPPED.kind else "failed", [ours]
    elif snapshot.stage not in ENDS:
        state = "running" if snapshot.has_started and not snapshot.job["spec"].get("suspend") else "waiting"
        reasons = list(_troubles(snapshot)) if state == "running" else _waits_for(snapshot)
    elif status.get("jobStatus") == "SUCCEEDED":
        state, reasons, code = "succeeded", [], 0
    elif status.get("jobStatus") == "STOPPED":
        state, reasons = "stopped", []
    else:
        found = re.search(r"failed with exit code (-?\d+)", status.get("message", ""))
        state, reasons, code = "failed", list(_why_it_failed(snapshot)), int(found[1]) if found else None
    name, annotations = snapshot.job["metadata"]["name"], snapshot.annotations
    image = annotations.get(IMAGE_KEY) or _heads_image(snapshot)
    return Report(name, state, image, annotations.get(COMMIT_KEY), code, tuple(dict.fromkeys(reasons)))


def _heads_image(snapshot: Snapshot) -> str | None:
    """For a RayJob that was applied from a manifest."""
    cluster = snapshot.job["spec"].get("rayClusterSpec")
    return cluster["headGroupSpec"]["template"]["spec"]["containers"][0].get("image") if cluster else None
