"""The pod templates of a KubeRay deployment. Each meets the restricted Pod Security level, unless root runs it."""

import shlex

from rayflake.deploy.cluster import METRICS_PORT, Cluster, Document, Group
from rayflake.deploy.instances import known_type
from rayflake.deploy.monitoring import OPEN_METRICS, RAY_TEMP_DIR, log_shipper
from rayflake.deploy.placement import EFA, GPU
from rayflake.deploy.pod_options import CONTAINER_SECURITY, NO_GPUS, PodOptions
from rayflake.deploy.values import Scratch, mebibytes

# Twice the 30 seconds for which `ray start --block` drains a node after SIGTERM.
GRACE_PERIOD_S = 60

SHM: Document = {"name": "shm", "mountPath": "/dev/shm"}
_RAY_TEMP: Document = {"name": "ray-logs", "mountPath": RAY_TEMP_DIR}  # KubeRay's own name for it.
# Ray spills objects below its own folder, so one volume serves both, and each group of workers may have its own sort.
_SCRATCH: Document = {"name": _RAY_TEMP["name"], "mountPath": "/scratch", "subPath": "scratch"}
_METRICS: Document = {"name": "metrics", "containerPort": METRICS_PORT}
_STAYS = {"karpenter.sh/do-not-disrupt": "true"}
NEVER_EVICTED = _STAYS | {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}


def labels(cluster: Cluster) -> dict[str, str]:
    """What selects the Ray pods. KubeRay's own label won't do: under a RayJob it ends in random letters."""
    return {"app.kubernetes.io/instance": cluster.name}


def head(cluster: Cluster, options: PodOptions) -> Document:
    size = cluster.head
    container = _ray_container("ray-head", cluster, options, resources_of(size.cpus, size.memory, {}), None)
    container["ports"] += [
        {"name": "gcs-server", "containerPort": 6379},
        {"name": "dashboard", "containerPort": 8265},
        {"name": "client", "containerPort": 10001},
    ]
    pod = _ray_pod(cluster, options, size.placement.pod_fields(), container, None)
    # The cluster and its jobs end with the head.
    pod["metadata"]["annotations"] = NEVER_EVICTED
    return pod


def worker(cluster: Cluster, group: Group, options: PodOptions) -> Document:
    size = group.worker
    devices = {name: count for name, count in ((GPU, size.gpus), (EFA, size.efa_devices)) if count}
    resources = resources_of(size.cpus, size.memory, devices)
    _add_disk(resources, group)
    container = _ray_container("ray-worker", cluster, options, resources, group.scratch)
    machine = known_type(size.instance_type)
    # A node with EFA may carry its taint, whether or not this pod uses it.
    taints = (*devices, *([EFA] if machine and machine.efa_devices else []))
    pod = _ray_pod(cluster, options, group.placement.pod_fields(size.instance_type, taints), container, group.scratch)
    spec = pod["spec"]
    if size.efa_devices:
        # EFA traffic doesn't leave its availability zone.
        same_zone = {"labelSelector": _efa_peers(cluster), "topologyKey": "topology.kubernetes.io/zone"}
        spec.setdefault("affinity", {})["podAffinity"] = {"requiredDuringSchedulingIgnoredDuringExecution": [same_zone]}
    if group.doctor_command:
        # Not a `command` on the Ray container: KubeRay would start Ray after it, whatever its exit status.
        doctor = {
            "name": "doctor",
            "command": _until_it_passes(group.doctor_command) if cluster.autoscaling else group.doctor_command,
            "terminationMessagePolicy": "FallbackToLogsOnError",
        }
        same_as_ray = {key: value for key, value in container.items() if key not in ("name", "ports")}
        spec.setdefault("initContainers", []).append(doctor | same_as_ray)
    return pod


def _until_it_passes(command: list[str]) -> list[str]:
    """Under its autoscaler, KubeRay before 1.8 restarts no container, and deletes a pod that failed with its log."""
    # A container's first process ends on SIGTERM only if it has a handler, which bash runs during `wait`.
    return ["bash", "-c", f"trap 'exit 143' TERM; until {shlex.join(command)}; do sleep 60 & wait; done"]


def _efa_peers(cluster: Cluster) -> Document:
    peers: Document = {"matchLabels": labels(cluster) | {"ray.io/node-type": "worker"}}
    with_efa = [group.name for group in cluster.groups if group.worker.efa_devices]
    if len(with_efa) < len(cluster.groups):
        # A worker without EFA may be in any zone, and would draw the others there.
        peers["matchExpressions"] = [{"key": "ray.io/group", "operator": "In", "values": with_efa}]
    return peers


def resources_of(cpus: int, memory: str, devices: dict[str, int]) -> Document:
    # No CPU limit: throttling one rank stalls all the others.
    return {"requests": {"cpu": cpus, "memory": memory, **devices}, "limits": {"memory": memory, **devices}}


def shared_memory(limit: str) -> Document:
    return {"name": SHM["name"], "emptyDir": {"medium": "Memory", "sizeLimit": limit}}


def _add_disk(resources: Document, group: Group) -> None:
    """The scheduler doesn't count an emptyDir's size, but kubelet counts its files against the pod's limit."""
    on_node = group.scratch.size if group.scratch and not group.scratch.storage_class else None
    if total := sum(mebibytes(size) for size in (group.ephemeral_storage, on_node) if size):
        amount = f"{total}Mi" if total % 1024 else f"{total // 1024}Gi"
        for side in ("requests", "limits") if group.ephemeral_storage else ("requests",):
            resources[side]["ephemeral-storage"] = amount


def _ray_container(
    name: str, cluster: Cluster, options: PodOptions, resources: Document, scratch: Scratch | None
) -> Document:
    own_variables = cluster.environment | (OPEN_METRICS if cluster.pod_monitor else {})
    if GPU not in resources["limits"]:
        own_variables |= NO_GPUS
    fields = options.container_fields(own_variables, [SHM, _RAY_TEMP, *([_SCRATCH] if scratch else [])])
    return {"name": name, "image": cluster.image, "ports": [_METRICS], "resources": resources, **fields}


def _temporary_volume(scratch: Scratch | None) -> Document:
    if not (scratch and scratch.storage_class):
        return {"emptyDir": {"sizeLimit": scratch.size} if scratch else {}}
    claim = {
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": scratch.storage_class,
        "resources": {"requests": {"storage": scratch.size}},
    }
    return {"ephemeral": {"volumeClaimTemplate": {"spec": claim}}}


def _ray_pod(
    cluster: Cluster, options: PodOptions, place: Document, container: Document, scratch: Scratch | None
) -> Document:
    spec: Document = {**place, **options.pod_fields(), "terminationGracePeriodSeconds": GRACE_PERIOD_S}
    if cluster.loki:
        access = {"securityContext": CONTAINER_SECURITY, "volumeMounts": [_RAY_TEMP | {"readOnly": True}]}
        spec["initContainers"] = [log_shipper(cluster.name, cluster.loki) | access]
    spec["containers"] = [container]
    spec["volumes"] = [
        shared_memory(container["resources"]["limits"]["memory"]),
        {"name": _RAY_TEMP["name"], **_temporary_volume(scratch)},
        *options.claims(),
    ]
    return {"metadata": {"labels": options.labels | labels(cluster), "annotations": _STAYS}, "spec": spec}
