import os
import shutil
from pathlib import Path

import pytest
from filelock import FileLock

from support.gated_site import Site, gated_registry
from support.installed import install_cli
from support.nix import ROOT
from support.podman import load
from support.process import run
from support.projects import built, small_project
from support.registry import running_registry

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


def pytest_itemcollected(item):
    if {"eks_image", "ec2_image"} & set(item.fixturenames):
        item.add_marker(pytest.mark.stock)


@pytest.fixture(scope="session", autouse=True)
def _common_layers(tmp_path_factory):
    """Without an image that stays, one worker's `podman rmi` deletes the layers that another is loading onto."""
    if "PYTEST_XDIST_WORKER" in os.environ:
        with FileLock(tmp_path_factory.getbasetemp().parent / "common-layers.lock"):
            load(built(small_project(tmp_path_factory.mktemp("common") / "project")), "localhost/rayflake-common:1")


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
