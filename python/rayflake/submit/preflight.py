"""What a RayJob's pods name in their namespace, looked up before any machine is started for them."""

from collections.abc import Iterator
from contextlib import suppress

from rayflake.registry.faults import in_parallel
from rayflake.submit.job import Gone
from rayflake.submit.kubectl import Kubectl, Object, Refused
from rayflake.submit.patience import missing
from rayflake.submit.snapshot import mounts_a_secrets_store
from rayflake_core.errors import UserError

_RESOURCES = {"Secret": "secret", "claim": "persistentvolumeclaim", "service account": "serviceaccount"}


def _named_by(job: Object) -> Iterator[tuple[str, str]]:
    cluster = job["spec"].get("rayClusterSpec", {})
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


def check_namespace(kubectl: Kubectl, job: Object) -> None:
    """What the user may not read passes here. The pods then show what is missing."""

    def lack_of(named: tuple[str, str]) -> str | None:
        try:
            with suppress(Refused):
                kubectl.run("get", _RESOURCES[named[0]], named[1], "--output=name")
        except Gone:
            return str(missing(*named))
        return None

    name = job["metadata"]["name"]
    if f"rayjob.ray.io/{name}".encode() in kubectl.run("get", "rayjob", name, "--ignore-not-found", "--output=name"):
        raise UserError(
            f"the namespace {kubectl.namespace} has a RayJob `{name}` already. Choose another --name, or delete it "
            f"with `kubectl delete rayjob {name} --namespace {kubectl.namespace}`."
        )
    if lacks := list(filter(None, in_parallel(lack_of, list(dict.fromkeys(_named_by(job)))))):
        raise UserError("\n".join([f"the job could not start in the namespace {kubectl.namespace}.", *lacks]))
