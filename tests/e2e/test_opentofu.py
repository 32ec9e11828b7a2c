"""The OpenTofu examples, checked against the real providers' schemas and planned with mocks. No cloud is reached."""

import os
import re
import shutil
from pathlib import Path

import pytest

from support.nix import ROOT, build_expression
from support.process import run
from support.sandbox import SCOPE

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("cloud", ["ec2", "gce"])
def test_example(cloud, tmp_path):
    machines = shutil.copytree(ROOT / "examples" / "machines", tmp_path / "machines")
    prefix = Path(build_expression(SCOPE + "tools.opentofu").stdout.strip())
    # conda-forge files the providers under Terraform's registry, and OpenTofu looks under its own.
    [providers] = prefix.glob("plugins/*/hashicorp")
    mirror = tmp_path / "mirror" / "registry.opentofu.org"
    shutil.copytree(providers, mirror / "hashicorp", copy_function=lambda source, link: Path(link).symlink_to(source))

    def tofu(*arguments):
        environment = {
            "PATH": f"{prefix}/bin:{os.environ['PATH']}",
            "HOME": str(tmp_path),
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        return run("unshare", "--net", "tofu", *arguments, "-no-color", cwd=machines / cloud, env=environment).stdout

    tofu("fmt", "-check", "-diff", "-recursive")
    tofu("init", f"-plugin-dir={mirror.parent}")
    assert "Warning" not in tofu("validate")
    assert re.search(r"Success! [1-9]\d* passed, 0 failed", tofu("test"))
