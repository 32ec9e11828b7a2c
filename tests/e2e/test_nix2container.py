"""nix2container's own library reads our image JSON, and makes the same configuration of it."""

import hashlib
import json
from pathlib import Path

import pytest

from support import go
from support.nix import build_expression, build_project, call
from support.projects import manifest_digest, small_project

pytestmark = pytest.mark.slow

READER = Path(__file__).parents[1] / "support/nix2container"


def test_its_configuration_has_our_digest(tmp_path):
    project = small_project(
        tmp_path / "project", r'labels = { outPath = "<a & b> é \u2028 \u007f\t", __toString = "" }'
    )
    image = build_expression(call("mkImage", project)).stdout.strip()
    go.go(READER, "vet", ".")
    config = go.go(READER, "run", "-buildvcs=false", ".", image)

    oci = build_project(project)
    manifest = json.loads((oci / "blobs" / manifest_digest(oci).replace(":", "/")).read_bytes())
    assert manifest["config"]["digest"] == f"sha256:{hashlib.sha256(config.encode()).hexdigest()}"
    assert json.loads(config)["config"]["Labels"]["outPath"].startswith("<a & b> é")
