"""What a RayJob's pods name in their namespace, looked up before any machine is started for them."""

import re
import subprocess
from collections.abc import Iterator
from contextlib import suppress

from rayflake.jobs.job import Gone
from rayflake.jobs.kuberay.kubectl import Kubectl, Object, Refused
from rayflake.jobs.kuberay.patience import missing
from rayflake.jobs.kuberay.snapshot import mounts_a_secrets_store
from rayflake.registry.faults import in_parallel
from rayflake_core.errors import UserError

_RESOURCES = {"Secret": "secret", "claim": "persistentvolumeclaim", "service account": "serviceaccount"}


def _named_by(cluster: Object) -> Iterator[tuple[str, str]]:
    groups = [cluster.get("headGroupSpec", {}), *cluster.get("workerGroupSpecs", [])]
    pods = [group.get("template", {}).get("spec", {}) for group in groups]
    # That driver makes its Secrets when a pod mounts the volume, and deletes them with the last such pod.
    secrets_may_come = any(map(mounts_a_secrets_store, pods))
    for pod in pods:
        if account := pod.get("serviceAccountName"):
            yield "service account", account
        for volume in pod.get("volumes", []):
            if claim := volume.get("persistentVolumeClaim"):
                yield "claim", claim["claimName"]
        for source in (each for container in pod.get("containers", []) for each in container.get("envFrom", [])):
            if (secret := source.get("secretRef")) and not (secret.get("optional") or secrets_may_come):
                yield "Secret", secret["name"]


def check_name_is_free(kubectl: Kubectl, name: str) -> None:
    if f"rayjob.ray.io/{name}".encode() in kubectl.run("get", "rayjob", name, "--ignore-not-found", "--output=name"):
        raise UserError(
            f"the namespace {kubectl.namespace} has a RayJob `{name}` already. Choose another --name, or delete it "
            f"with `kubectl delete rayjob {name} --namespace {kubectl.namespace}`."
        )


def check_namespace(kubectl: Kubectl, document: Object) -> None:
    """For a RayJob or a RayCluster. What the user may not read passes here. The pods then show what is missing."""

    def lack_of(named: tuple[str, str]) -> str | None:
        try:
            with suppress(Refused):
                kubectl.run("get", _RESOURCES[named[0]], named[1], "--output=name")
        except Gone:
            return str(missing(*named))
        return None

    spec = document["spec"]
    what, cluster = ("job", spec.get("rayClusterSpec", {})) if document["kind"] == "RayJob" else ("cluster", spec)
    if lacks := list(filter(None, in_parallel(lack_of, list(dict.fromkeys(_named_by(cluster)))))):
        raise UserError("\n".join([f"the {what} could not start in the namespace {kubectl.namespace}.", *lacks]))


def check_results_can_be_saved(kubectl: Kubectl) -> None:
    question = kubectl.command("auth", "can-i", "create", "pods", "--subresource=exec")
    # Its status is 1 for a fault too, which the next request will name.
    if re.search(rb"(?m)^no\b", subprocess.run(question, stdin=subprocess.DEVNULL, capture_output=True).stdout):
        raise UserError(
            f"you may not run a command in the pods of {kubectl.namespace}, so the job's results could not be saved. "
            "Ask for the rights in docs/guides/submit.md#rights, or pass --storage with a bucket, a volume or `none`."
        )
