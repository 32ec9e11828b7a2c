"""The KubeRay operator, built from the Go module that `operator/go.sum` pins, and run as a plain process."""

import json
import os
from pathlib import Path

from support.process import run

MODULE = "github.com/ray-project/kuberay/ray-operator"
PINS = Path(__file__).parent / "operator"


def build(program):
    """Build the operator at `program`, and return the folder of its CRDs."""
    # Without optimisation and debugging data, because compiling the Kubernetes client takes minutes as it is.
    _go(
        "build", "-trimpath", "-buildvcs=false", "-gcflags=all=-N -l -dwarf=false", "-ldflags=-s", "-o", program, MODULE
    )
    return Path(json.loads(_go("list", "-m", "-json", MODULE))["Dir"]) / "config" / "crd" / "bases"


def install(node, program, crds):
    node.kubectl("create", f"--filename={crds}")
    node.kubectl("wait", "--for=condition=Established", "--timeout=5m", "customresourcedefinitions", "--all")
    node.spawn("kuberay", program, "--enable-leader-election=false", "--metrics-addr=0")


def _go(*arguments):
    settings = {"CGO_ENABLED": "0", "GOFLAGS": "-mod=readonly", "GOTOOLCHAIN": "local", "GOWORK": "off"}
    return run("go", *arguments, cwd=PINS, env=os.environ | settings, timeout=1800).stdout
