"""The Secrets and volumes that a job's settings name, held against the pods of a cluster that is up."""

import base64
import os

from rayflake.jobs.job import Gone
from rayflake.jobs.kuberay.kubectl import Kubectl, Object
from rayflake.jobs.kuberay.patience import missing
from rayflake.jobs.manifests.choices import Choices
from rayflake_core.errors import UserError


def ray_containers(cluster: Object) -> list[Object]:
    groups = cluster["spec"]["headGroupSpec"], *cluster["spec"].get("workerGroupSpecs", [])
    return [group["template"]["spec"]["containers"][0] for group in groups]


def lacking_volumes(cluster: Object, choices: Choices) -> list[str]:
    mounts = (container.get("volumeMounts", []) for container in ray_containers(cluster))
    everywhere = set.intersection(*({each["mountPath"].rstrip("/") for each in own} for own in mounts))
    return [volume.path for volume in choices.get("volume", ()) if volume.path not in everywhere]


def _variables_of(kubectl: Kubectl, name: str) -> dict[str, str]:
    try:
        data = kubectl.get("secret", name).get("data") or {}
    except Gone:
        raise UserError(f"the job could not start on the cluster. {missing('Secret', name)}") from None
    variables = {key: os.fsdecode(base64.b64decode(value)) for key, value in data.items()}
    for key in (key for key, value in variables.items() if "\0" in value):
        raise UserError(f"`{key}` in the Secret {name} has a NUL character, which no variable can hold. Take it out.")
    return variables


def lacking_secret_variables(kubectl: Kubectl, cluster: Object, choices: Choices) -> dict[str, str]:
    """A Secret that every pod has is not read, so it takes no right to read it."""
    sources = (container.get("envFrom", []) for container in ray_containers(cluster))
    everywhere = set.intersection(*({each.get("secretRef", {}).get("name") for each in own} for own in sources))
    lacking = (name for name in choices.get("env-from-secret", ()) if name not in everywhere)
    return {key: value for name in lacking for key, value in _variables_of(kubectl, name).items()}
