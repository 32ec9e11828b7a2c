"""Why a pod has no node, in the words of the scheduler, of Karpenter and of the cluster autoscaler."""

import re
import textwrap

from rayflake.jobs.kuberay.events import created
from rayflake.jobs.kuberay.kubectl import Object
from rayflake.jobs.kuberay.patience import FOR_AN_OBJECT_S, missing, once_it_lasts
from rayflake.jobs.kuberay.snapshot import Snapshot, role_of
from rayflake.jobs.report import Reason

_STARTS_A_NODE = ("TriggeredScaleUp", "Nominated")
# Karpenter lists every requirement of every NodePool.
_LONGEST_QUOTE = 700


def _why_no_new_node(event: Object) -> str | None:
    reason, message = event["reason"], event["message"]
    # The scheduler's events have this reason too.
    if reason == "FailedScheduling" and message.startswith("Failed to schedule pod, "):
        return f"Karpenter starts none: {message.partition(', ')[2]}"
    if reason == "InsufficientCapacityError":
        return f"Karpenter could not start one: {message.rpartition('failed to launch: ')[2]}"
    if reason == "NotTriggerScaleUp":
        # It lists them in another order each time.
        causes = sorted(re.split(r", (?=\d)", message.partition(":")[2].strip()))
        return f"The autoscaler starts none: {', '.join(causes) or 'no node group fits'}"
    return f"The autoscaler could not start one: {message}" if reason == "FailedScaleUp" else None


def unscheduled(pod: Object, message: str, snapshot: Snapshot) -> Reason:
    role = role_of(pod)
    claim = re.search(r'persistentvolumeclaim "([^"]+)" not found', message)
    # Kubernetes makes the claim of a scratch volume a moment after its pod.
    if claim and not claim[1].startswith(pod["metadata"]["name"]):
        return once_it_lasts(missing("claim", claim[1]), snapshot.now - created(pod), FOR_AN_OBJECT_S)
    why = re.sub(r"\s*(no new claims to deallocate,\s*)?preemption: .*", "", message, flags=re.DOTALL).rstrip(" .,")
    text = f"Waiting for a node for {role}: {why}"
    for event in reversed(snapshot.events_of(pod)):
        if event["reason"] in _STARTS_A_NODE:
            return Reason("new-node", f"Waiting for a new node for {role}, which the autoscaler is starting")
        if refusal := _why_no_new_node(event):
            text += f". {textwrap.shorten(refusal, _LONGEST_QUOTE)}"
            break
    if "PersistentVolumeClaim" in why:
        return Reason("unbound-claim", text, "`kubectl describe pvc` says why it has no volume.")
    if "untolerated taint" in why and "Insufficient" not in why:
        return Reason("taint", text, "If those nodes are meant for it, submit with --toleration KEY=VALUE:EFFECT.")
    flags = "--cpus, --memory, --gpus, --instance-type" if role == "a worker" else "--head-cpu, --head-memory"
    return Reason("no-node", text, f"It starts when one fits. Otherwise add nodes, or change {flags}.")
