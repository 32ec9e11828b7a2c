"""The KubeRay operator, built from the Go module that `operator/go.sum` pins, and run as a plain process."""

import json
from contextlib import contextmanager
from pathlib import Path

from support import go
from support.kubernetes.node import running_node

MODULE = "github.com/ray-project/kuberay/ray-operator"
PINS = Path(__file__).parent / "operator"


def build(program):
    """Build the operator at `program`, and return the folder of its CRDs."""
    go.build(PINS, program, MODULE)
    return Path(json.loads(go.go(PINS, "list", "-m", "-json", MODULE))["Dir"]) / "config" / "crd" / "bases"


def install(node, program, crds):
    node.kubectl("create", f"--filename={crds}")
    node.kubectl("wait", "--for=condition=Established", "--timeout=5m", "customresourcedefinitions", "--all")
    node.spawn("kuberay", program, "--enable-leader-election=false", "--metrics-addr=0")


@contextmanager
def node_with_kuberay(folder):
    crds = build(folder / "kuberay")
    with running_node(folder) as node:
        install(node, folder / "kuberay", crds)
        yield node
