"""JupyterLab beside a RayCluster: a StatefulSet, because deleting that leaves the home's claim."""

from dataclasses import dataclass

from rayflake.deploy.cluster import Document, Head, Manifest
from rayflake.deploy.pod_options import NO_GPUS, PodOptions, without_empty
from rayflake.deploy.pods import NEVER_EVICTED, SHM, resources_of, shared_memory
from rayflake.deploy.values import Scratch
from rayflake_core.errors import UserError

DEFAULT_HOME = Scratch("20Gi", None)
_PORT = 8888
_TOKEN = "JUPYTER_TOKEN"
_RAY_TOKEN: Document = {"name": "ray-token", "mountPath": "/run/ray-token", "readOnly": True}


@dataclass(frozen=True)
class Workbench:
    name: str
    image: str
    # A notebook is a driver, as a job on the head is.
    size: Head
    home: Scratch
    token_secret: str
    cluster: str | None


def workbench(bench: Workbench, options: PodOptions) -> Manifest:
    if _TOKEN in options.env:
        raise UserError(f"--env {_TOKEN} would stand in the file. Put it in the Secret that --token-secret names.")
    labels = {"app.kubernetes.io/name": "rayflake-workbench", "app.kubernetes.io/instance": f"{bench.name}-workbench"}
    volumes = [shared_memory(bench.size.memory), *options.claims()]
    if bench.cluster:
        # A file, and optional: the cluster may come later, or be made again with another token.
        volumes.append({"name": _RAY_TOKEN["name"], "secret": {"secretName": bench.cluster, "optional": True}})
    pod = {
        **bench.size.placement.pod_fields(),
        **options.pod_fields(),
        "automountServiceAccountToken": False,
        # A Service named jupyter would set JUPYTER_PORT.
        "enableServiceLinks": False,
        "containers": [_container(bench, options)],
        "volumes": volumes,
    }
    claim = {
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": bench.home.storage_class,
        "resources": {"requests": {"storage": bench.home.size}},
    }
    spec = {
        "serviceName": bench.name,
        # Otherwise a pod that never starts is not replaced by a mended one.
        "podManagementPolicy": "Parallel",
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": options.labels | labels, "annotations": NEVER_EVICTED}, "spec": pod},
        "volumeClaimTemplates": [{"metadata": {"name": "home"}, "spec": without_empty(claim)}],
    }
    notes = [
        f"The pod starts once the Secret {bench.token_secret} exists, with JupyterLab's token under the key `token`.",
        f"Reach it with `kubectl port-forward pod/{bench.name}-0 {_PORT}`.",
        f"The home folder is the claim home-{bench.name}-0, which stays when this is deleted.",
    ]
    return Manifest(
        [{"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": options.metadata(bench.name), "spec": spec}],
        [*notes, *options.notes()],
    )


def _container(bench: Workbench, options: PodOptions) -> Document:
    home = options.user.home
    command = ["/usr/bin/tini", "--", "/usr/bin/rayflake-workbench"]
    variables, mounts = {"HOME": home, **NO_GPUS}, [SHM, {"name": "home", "mountPath": home}]
    if bench.cluster:
        command.append(f"--join={bench.cluster}-head-svc:6379")
        variables |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN_PATH": f"{_RAY_TOKEN['mountPath']}/auth_token"}
        mounts.append(_RAY_TOKEN)
    fields = options.container_fields(variables, mounts)
    fields["env"].append({"name": _TOKEN, "valueFrom": {"secretKeyRef": {"name": bench.token_secret, "key": "token"}}})
    return {
        "name": "workbench",
        "image": bench.image,
        "command": command,
        "workingDir": home,
        "ports": [{"name": "jupyter", "containerPort": _PORT}],
        "readinessProbe": {"tcpSocket": {"port": _PORT}, "periodSeconds": 3},
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "resources": resources_of(bench.size.cpus, bench.size.memory, {}),
        **fields,
    }
