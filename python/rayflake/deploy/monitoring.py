"""The parts of a Kubernetes deployment that send its metrics to Prometheus and its logs to Loki."""

from rayflake.deploy.cluster import Document
from rayflake.deploy.values import Endpoint

RAY_TEMP_DIR = "/tmp/ray"
FLUENT_BIT_IMAGE = "cr.fluentbit.io/fluent/fluent-bit:4.2.3"
# Ray asks for its token on the metrics port too. Prometheus isn't given it, since the token also runs any code.
OPEN_METRICS = {"RAY_AUTH_SKIP_METRICS": "1"}


def pod_monitor(metadata: Document, pod_labels: dict[str, str]) -> Document:
    return {
        "apiVersion": "monitoring.coreos.com/v1",
        "kind": "PodMonitor",
        "metadata": metadata,
        "spec": {
            "selector": {"matchLabels": pod_labels},
            "podTargetLabels": ["ray.io/cluster"],  # Ray's Grafana dashboards filter by ray_io_cluster.
            "podMetricsEndpoints": [{"port": "metrics"}],
        },
    }


def log_shipper(name: str, loki: Endpoint) -> Document:
    """A Fluent Bit sidecar, still to be given Ray's log volume and a security context."""
    logs = f"{RAY_TEMP_DIR}/session_latest/logs"
    source = {
        "path": f"{logs}/*.log,{logs}/*.out,{logs}/*.err,{logs}/train/*.log",
        "path_key": "file",
        "read_from_head": "on",
        "refresh_interval": "5",
        "skip_long_lines": "on",
        "mem_buf_limit": "32M",
    }
    destination = {
        "match": "*",
        "host": loki.host,
        "port": str(loki.port),
        "uri": loki.path,
        "tls": "on" if loki.tls else "off",
        "labels": f"job=ray,cluster={name},pod=$(POD_NAME)",
    }
    return {
        "name": "ship-logs",
        "image": FLUENT_BIT_IMAGE,
        # An init container that restarts is stopped after Ray, so the last lines of a dying pod are shipped too.
        "restartPolicy": "Always",
        "command": ["/fluent-bit/bin/fluent-bit"],
        "args": ["--input=tail", *_properties(source), "--output=loki", *_properties(destination)],
        "env": [{"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}],
        "resources": {"requests": {"cpu": "50m", "memory": "128Mi"}, "limits": {"memory": "128Mi"}},
    }


def _properties(settings: dict[str, str]) -> list[str]:
    return [f"--prop={key}={value}" for key, value in settings.items()]
