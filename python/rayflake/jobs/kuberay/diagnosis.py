"""From a snapshot of a RayJob to a report: what it waits for, or why it ended."""

import re
from collections.abc import Iterator

import msgspec

from rayflake.deploy.values import QUEUE_LABEL
from rayflake.jobs.failure import out_of_memory
from rayflake.jobs.job import COMMIT_KEY, IMAGE_KEY
from rayflake.jobs.kuberay.events import condition_of, created, seconds
from rayflake.jobs.kuberay.patience import FOR_AN_OBJECT_S, missing, once_it_lasts
from rayflake.jobs.kuberay.pod_reasons import reasons_of
from rayflake.jobs.kuberay.refusals import refusals
from rayflake.jobs.kuberay.snapshot import ENDS, Snapshot
from rayflake.jobs.report import Reason, Report, State

SIZE_KEY = "rayflake/image-bytes"
# Why rayflake ended the job. It outlasts the pods that showed it.
ENDED_KEY = "rayflake/ended"
STOPPED = Reason("stopped", "`rayflake stop` ended it")
_OPERATORS_SECONDS = 30


def _in_the_queue(snapshot: Snapshot) -> Reason:
    queue = snapshot.job["metadata"].get("labels", {}).get(QUEUE_LABEL)
    if not queue:
        return Reason("suspended", "The RayJob is suspended", "Set its spec.suspend to false to let it run.")
    held = condition_of((snapshot.workload or {}).get("status", {}), "QuotaReserved", "False")
    message = held.get("message", "")
    if re.search(r"LocalQueue \S+ doesn't exist", message):
        lasted = snapshot.now - (seconds(held.get("lastTransitionTime")) or created(snapshot.job))
        return once_it_lasts(missing("queue", queue), lasted, FOR_AN_OBJECT_S)
    text = f"Waiting in the queue `{queue}`" + f": {message}" * bool(message)
    if "maximum capacity" in message or "unavailable in ClusterQueue" in message:
        return Reason("quota", text, "That is more than its whole quota. Ask for less, or have the quota raised.")
    return Reason("quota", text, "It starts when Kueue has quota for all its pods.")


def _killed_and_gone(snapshot: Snapshot) -> Iterator[Reason]:
    for event in snapshot.events:
        pod = re.search(r"Pod \S+/([\w.-]+)", event["message"]) if "OOMKilled" in event["message"] else None
        if pod and all(pod[1] != each["metadata"]["name"] for each in snapshot.ray_pods):
            yield out_of_memory(pod[1], None, is_head="Head" in event["reason"])


def _troubles(snapshot: Snapshot) -> Iterator[Reason]:
    size = snapshot.annotations.get(SIZE_KEY, "")
    for pod in (*snapshot.ray_pods, *snapshot.submitters):
        reasons = reasons_of(pod, snapshot, int(size) if size.isdecimal() else None)
        # The pod that replaces it may get a better node.
        is_leaving = "deletionTimestamp" in pod["metadata"] and snapshot.stage not in ENDS
        yield from (each for each in reasons if not (is_leaving and each.fatal))
    yield from _killed_and_gone(snapshot)
    if not snapshot.has_started:
        yield from refusals(snapshot)


def _waits_for(snapshot: Snapshot) -> list[Reason]:
    if snapshot.job["spec"].get("suspend"):
        return [_in_the_queue(snapshot)]
    if not snapshot.status and snapshot.now - created(snapshot.job) > _OPERATORS_SECONDS:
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
    for each in _troubles(snapshot):
        if each.kind in ("out-of-memory", "evicted") or each.fatal or not snapshot.has_started:
            yield each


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
