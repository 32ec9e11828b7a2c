import os
import shutil
from pathlib import Path

import pytest

from support.gated_site import Site, gated_registry
from support.installed import install_cli
from support.nix import ROOT
from support.process import run
from support.registry import running_registry

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


def pytest_itemcollected(item):
    if {"eks_image", "ec2_image"} & set(item.fixturenames):
        item.add_marker(pytest.mark.stock)


def _in_podman(kind):
    run("nix", "run", f"{ROOT}#{kind}-image.copyToPodman", timeout=3600)
    return f"localhost/rayflake:{kind}"


@pytest.fixture(scope="session")
def eks_image():
    return _in_podman("eks")


@pytest.fixture(scope="session")
def ec2_image():
    return _in_podman("ec2")


@pytest.fixture(scope="session")
def registry(tmp_path_factory):
    folder = tmp_path_factory.mktemp("registry")
    with running_registry(folder) as address:
        yield address
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def cli(tmp_path_factory):
    """.ci/run names one folder for all its runs of pytest."""
    own = tmp_path_factory.getbasetemp()
    shared = os.environ.get("RAYFLAKE_E2E_SHARED") or (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own)
    return install_cli(Path(shared, "cli"))


@pytest.fixture(scope="session")
def gated(tmp_path_factory):
    with gated_registry(tmp_path_factory.mktemp("gated")) as servers:
        yield servers


@pytest.fixture
def site(tmp_path, gated):
    return Site(tmp_path, *gated)
