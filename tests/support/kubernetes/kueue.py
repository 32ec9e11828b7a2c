"""Kueue, built from the Go module that `kueue-manager/go.sum` pins, and run as a plain process with its webhooks."""

import base64
import json
from pathlib import Path

import yaml

from support import go
from support.certificates import self_signed

MODULE = "sigs.k8s.io/kueue"
PINS = Path(__file__).parent / "kueue-manager"
API = "kueue.x-k8s.io/v1beta2"
_WEBHOOK_PORT = 9443
# The submitter is a Job, which Kueue must recognise as a part of its RayJob.
_FRAMEWORKS = ["batch/job", "ray.io/rayjob", "ray.io/raycluster"]
_HOOKED = {"clusterqueues", "resourceflavors", "workloads", "jobs", "rayjobs", "rayclusters"}
# Kueue wants a certificate at this fixed path, so it gets an /etc of its own.
_WITH_OWN_ETC = (
    'mount -t tmpfs tmpfs /etc && mkdir -p /etc/kueue/metrics && ln -s "$0" /etc/kueue/metrics/certs && exec "$@"'
)


def build(program):
    """Build Kueue at `program`, and return the folder of its configuration."""
    go.build(PINS, program, f"{MODULE}/cmd/kueue")
    return Path(json.loads(go.go(PINS, "list", "-m", "-json", MODULE))["Dir"]) / "config" / "components"


def install(node, program, components):
    """After the KubeRay operator."""
    folder = node.folder / "kueue-config"
    folder.mkdir()
    certificate, mark, key = self_signed(folder).read_text().partition("-----BEGIN PRIVATE KEY-----")
    (folder / "tls.crt").write_text(certificate)
    (folder / "tls.key").write_text(mark + key)
    settings = {
        "apiVersion": f"config.{API}",
        "kind": "Configuration",
        "leaderElection": {"leaderElect": False},
        "metrics": {"bindAddress": "0"},
        "internalCertManagement": {"enable": False},
        "webhook": {"host": "127.0.0.1", "port": _WEBHOOK_PORT, "certDir": str(folder)},
        "integrations": {"frameworks": _FRAMEWORKS},
        "featureGates": {"VisibilityOnDemand": False},
    }
    (folder / "config.yaml").write_text(yaml.safe_dump(settings))
    node.kubectl("create", f"--filename={components / 'crd' / 'bases'}")
    node.kubectl("wait", "--for=condition=Established", "--timeout=5m", "customresourcedefinitions", "--all")
    node.spawn(
        "kueue", "unshare", "--mount", "sh", "-c", _WITH_OWN_ETC, folder, program, f"--config={folder / 'config.yaml'}"
    )
    node.apply_objects(*_webhooks(components, certificate))
    flavor = {"apiVersion": API, "kind": "ResourceFlavor", "metadata": {"name": "any"}}
    node.wait_for("Kueue's webhooks", lambda: node.apply(json.dumps(flavor), check=False).returncode == 0)


def _webhooks(components, certificate):
    for configuration in yaml.safe_load_all((components / "webhook" / "manifests.yaml").read_text()):
        hooks = [hook for hook in configuration["webhooks"] if _HOOKED & set(hook["rules"][0]["resources"])]
        for hook in hooks:
            hook["clientConfig"] = {
                "url": f"https://127.0.0.1:{_WEBHOOK_PORT}{hook['clientConfig']['service']['path']}",
                "caBundle": base64.b64encode(certificate.encode()).decode(),
            }
        yield configuration | {"webhooks": hooks}


def set_queue(node, name, namespace, quota):
    """Make a LocalQueue with a ClusterQueue of its own, or change its quota, such as {"cpu": "8", "memory": "64Gi"}."""
    resources = [{"name": resource, "nominalQuota": amount} for resource, amount in quota.items()]
    group = {"coveredResources": list(quota), "flavors": [{"name": "any", "resources": resources}]}
    shared, own = {"namespaceSelector": {}, "resourceGroups": [group]}, {"clusterQueue": name}
    node.apply_objects(
        {"apiVersion": API, "kind": "ClusterQueue", "metadata": {"name": name}, "spec": shared},
        {"apiVersion": API, "kind": "LocalQueue", "metadata": {"name": name, "namespace": namespace}, "spec": own},
    )


def add_priority_class(node, name, value):
    node.apply_objects({"apiVersion": API, "kind": "WorkloadPriorityClass", "metadata": {"name": name}, "value": value})


def wait_for_workload(deployment, condition, status):
    """Return the deployment's Workload and that condition of it, once the condition has this status."""

    def look():
        for workload in deployment.get("workloads")["items"]:
            if workload["metadata"]["ownerReferences"][0]["name"] == deployment.name:
                for each in workload.get("status", {}).get("conditions", []):
                    if (each["type"], each["status"]) == (condition, str(status)):
                        return workload, each
        return None

    return deployment.node.wait_for(f"{condition}={status} of {deployment.name}", look)
