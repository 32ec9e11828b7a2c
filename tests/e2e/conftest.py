import os
import shutil
from pathlib import Path

import pytest
from filelock import FileLock

from support.gated_site import Site, gated_registry
from support.installed import install_cli
from support.kubernetes.kuberay import node_with_kuberay
from support.kubernetes.services import S3
from support.kubernetes.shared_cluster import push_project, ray_project
from support.nix import ROOT
from support.podman import load
from support.process import run
from support.projects import built, small_project
from support.registry import running_registry

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


def pytest_itemcollected(item):
    if {"eks_image", "ec2_image"} & set(item.fixturenames):
        item.add_marker(pytest.mark.stock)
    if "kuberay_node" in item.fixturenames:
        item.add_marker(pytest.mark.kuberay)


def pytest_collection_modifyitems(items):
    """The shared node lasts until the run ends, so its tests come last."""
    items.sort(key=lambda item: "kuberay_node" in item.fixturenames)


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
def kuberay_node(tmp_path_factory):
    """Kubernetes with KubeRay. Modules share it, so each works in a namespace of its own and leaves no pod."""
    with node_with_kuberay(tmp_path_factory.mktemp("node")) as node:
        yield node


@pytest.fixture(scope="session")
def ray_image(kuberay_node, tmp_path_factory):
    """Ray Train with no torch, unpacked on the node. A `ray_project` with these extras shares its layers."""
    reference = push_project(kuberay_node, ray_project(tmp_path_factory.mktemp("project"), extras="default,train"))
    kuberay_node.pull(reference)
    return reference


@pytest.fixture(scope="session")
def s3(kuberay_node):
    return S3(kuberay_node)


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
