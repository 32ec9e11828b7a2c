"""A DaemonSet that has nodes pull the image ahead of a job, and keeps kubelet from collecting it."""

from rayflake.deploy.cluster import Document, Manifest
from rayflake.deploy.instances import known_type
from rayflake.deploy.placement import EFA, GPU, Placement
from rayflake.deploy.pod_options import CONTAINER_SECURITY, NO_GPUS, PodOptions, variables


def prepull(name: str, image: str, instance_type: str | None, placement: Placement, options: PodOptions) -> Manifest:
    container = {
        "name": "hold-image",
        "image": image,
        # As process 1, sleep would ignore SIGTERM and hold up a node's drain.
        "command": ["/usr/bin/tini", "--", "sleep", "infinity"],
        "env": variables(NO_GPUS),
        "resources": {"requests": {"cpu": "1m", "memory": "16Mi"}, "limits": {"memory": "64Mi"}},
        "securityContext": CONTAINER_SECURITY,
    }
    pod: Document = {
        **placement.pod_fields(instance_type, (GPU, EFA)),
        **options.pod_fields(),
        "automountServiceAccountToken": False,
        "containers": [container],
    }
    # Not the label of a Ray cluster of the same name, which its PodMonitor selects.
    labels = {"app.kubernetes.io/name": "rayflake-prepull", "app.kubernetes.io/instance": f"{name}-prepull"}
    spec = {
        "selector": {"matchLabels": labels},
        # The default would pull a new image on one node after another.
        "updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": "100%"}},
        "template": {"metadata": {"labels": options.labels | labels}, "spec": pod},
    }
    warnings = []
    if instance_type and not known_type(instance_type):
        warnings.append(f"rayflake doesn't know {instance_type}: check its spelling, or no node will pull the image.")
    return Manifest(
        [{"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": options.metadata(name), "spec": spec}],
        ["Each node that this selects pulls the image.", *options.notes()],
        warnings,
    )
