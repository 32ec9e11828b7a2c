"""`lazy = true`, on a node with the real containerd and the real SOCI snapshotter."""

import json
import os
import shutil
from functools import cache, partial
from types import SimpleNamespace

import pytest

from rayflake.registry.push import contents_of
from rayflake_core.layers.layout import blob_path
from support import offline
from support.caches import cache_without
from support.nix import ROOT, build_project, copy_of
from support.node.machine import empty_node
from support.node.runtime import built_runtime
from support.podman import run_in
from support.process import run
from support.projects import built, manifest_digest, rayflake, wheel_project
from support.registry import running_registry

PROFILE = ROOT / "python/rayflake_make/data/start-profile.json"
# Every name, mode, owner, date, link and byte. A folder's size is its file system's own.
EVERYTHING = (
    "cd /usr; find . ! -type d -printf '%p %M %U:%G %T@ %s %l\\n' -o -printf '%p %M %U:%G\\n' | sort | cksum; "
    "find . -type f -print0 | sort -z | xargs -0 cat | cksum"
)
NO_BACKGROUND_FETCH = "[background_fetch]\ndisable = true\n"


def made_lazy(project):
    rest, _, settings = (project / "pyproject.toml").read_text().partition("[tool.rayflake]")
    (project / "pyproject.toml").write_text(f"{rest}\n[tool.rayflake]\nlazy = true{settings}\n")
    return project


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lazy")
    with running_registry(folder) as address:
        programs = cache(partial(built_runtime, folder / "programs"))

        def node(*arguments, **options):
            """Compiling containerd and the snapshotter takes minutes, so a test that calls this is slow."""
            return empty_node(*arguments, programs=programs(), storage=folder / "storage", **options)

        yield SimpleNamespace(address=address, node=node, folder=folder)
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def small(site):
    project = made_lazy(wheel_project(site.folder / "project", "1"))
    options = {"cwd": site.folder, "env": os.environ | {"COSIGN_PASSWORD": ""}}
    run("cosign", "generate-key-pair", **options)
    oci = built(project, "--to", f"docker://{site.address}/small:1", "--sign-layers=cosign.key", **options)
    size = sum(blob.stat().st_size for blob in (oci / "blobs/sha256").iterdir())
    return SimpleNamespace(project=project, digest=manifest_digest(oci), size=size, oci=oci)


@pytest.mark.slow
def test_python_starts_on_a_part_of_the_image_and_the_rest_is_as_without_the_snapshotter(site, small, tmp_path):
    with site.node(tmp_path / "node", snapshotter_settings=NO_BACKGROUND_FETCH) as node:
        node.pull("small:1", "soci")
        assert node.bash("small:1", "soci", "python -c 'import changing; print(6 * 7)'") == "42\n"
        assert node.lazy_layers() >= 4
        assert node.bytes_received() < small.size / 3
        lazily = node.bash("small:1", "soci", EVERYTHING)

        node.pull("small:1", "overlayfs")
        assert node.bash("small:1", "overlayfs", EVERYTHING) == lazily


@pytest.mark.slow
def test_without_the_registry_what_was_read_still_works_and_the_rest_fails_until_it_is_back(site, small, tmp_path):
    with site.node(tmp_path / "node", snapshotter_settings=NO_BACKGROUND_FETCH) as node:
        node.pull("small:1", "soci")
        inside = node.keep_running("small:1", "soci")
        read = [
            *inside,
            "python",
            "-c",
            "import glob, sys; [open(name, 'rb').read() for name in glob.glob(sys.argv[1])]",
        ]
        early, late = "/usr/bin/gdb", "/usr/libexec/gcc/*/*/cc1plus"
        node.run(*read, early)
        with node.without_registry():
            node.run(*read, early)
            assert "[Errno 5] Input/output error" in node.run(*read, late, check=False).stderr
        node.run(*read, late)


def test_the_last_descriptor_that_names_a_layer_is_its_index(small):
    """soci-snapshotter up to 0.12.1 takes that one, whatever its type."""
    _, soci, _ = (blob_path(small.oci, each["digest"]) for each in contents_of(small.oci).manifests)
    artifacts = json.loads(soci.read_bytes())["layers"]
    last = {each["annotations"]["com.amazon.soci.image-layer-digest"]: each["mediaType"] for each in artifacts}
    assert len(last) < len(artifacts)
    assert set(last.values()) == {"application/octet-stream"}


def test_nix_gives_the_same_digest_and_a_runtimes_store_takes_the_image_alone(small):
    assert manifest_digest(build_project(small.project)) == small.digest
    rayflake("build", small.project, "--to", "containers-storage:localhost/rayflake-test:lazy")
    assert run_in("localhost/rayflake-test:lazy", "python", "-c", "import changing; print('ran')").stdout == "ran\n"


def test_a_reused_layer_keeps_its_index(site, small, tmp_path):
    # The second is too small to have an index.
    folders = (blob.resolve().parent for blob in (small.oci / "blobs/sha256").iterdir())
    mpi = next(each for each in folders if each.parent.name.startswith("layer-mpi."))
    index = json.loads((mpi / "lazy.json").read_bytes())["digest"]
    project, variables = copy_of(small.project, tmp_path / "project"), cache_without(tmp_path, "layer-(mpi|rayflake)")

    places = "--to", f"docker://{site.address}/reused:1", "--reuse", f"{site.address}/small"
    report = json.loads(
        rayflake("build", project, "--json", *places, f"--reuse-key={site.folder}/cosign.pub", env=variables).stdout
    )

    assert {"mpi", "rayflake"} <= set(report["reusedLayers"])
    assert report["digest"] == small.digest
    run("curl", "--fail", "--head", f"http://{site.address}/v2/reused/blobs/{index}")


def test_a_release_signs_the_whole_and_diff_reads_it(small, tmp_path):
    oci = built(small.project)
    with offline.network_with_registry(tmp_path) as network:
        options = {"network": network, "cwd": tmp_path, "env": os.environ | {"COSIGN_PASSWORD": ""}}
        offline.run("cosign", "generate-key-pair", **options)
        arguments = "release", small.project, "--to", f"{offline.REGISTRY}/lazy", "--key", "cosign.key"
        pinned, _, moving = offline.rayflake(*arguments, **options).stdout.split()
        assert pinned.endswith(f"@{small.digest}")
        check = "--insecure-ignore-tlog", "--key", "cosign.pub", moving
        offline.run("cosign", "verify-attestation", "--type", "spdxjson", *check, **options)
        assert json.loads(offline.rayflake("diff", "--json", oci, moving, **options).stdout)["identical"]


@pytest.fixture(scope="module")
def stock_size(site):
    oci = built(
        made_lazy(copy_of(ROOT / "template", site.folder / "stock")), "--to", f"docker://{site.address}/stock:1"
    )
    return sum(blob.stat().st_size for blob in (oci / "blobs/sha256").iterdir())


@pytest.mark.slow
def test_the_stock_image_trains_before_a_third_of_it_has_arrived(site, stock_size, tmp_path):
    with site.node(tmp_path / "node", snapshotter_settings=NO_BACKGROUND_FETCH) as node:
        assert node.pull_and_train("stock:1", "soci").rate > 0
        print(f"{node.bytes_received():,} of {stock_size:,} bytes")
        assert node.bytes_received() < stock_size / 3


def files_in(profile):
    """With a big file's size, for which alone its ranges hold."""
    listed = ((folder, file) for stage in profile.values() for folder, files in stage.items() for file in files)
    return {(folder, file) if isinstance(file, str) else (folder, *file[:2]) for folder, file in listed}


@pytest.mark.slow
def test_the_start_profile_is_what_the_stock_image_reads(site, stock_size, tmp_path):
    renewed = tmp_path / PROFILE.name
    with site.node(tmp_path / "node", snapshotter_settings=NO_BACKGROUND_FETCH) as node:
        renewed.write_text(node.record_start_profile("stock:1"))

    read, listed = (files_in(json.loads(file.read_bytes())) for file in (renewed, PROFILE))
    advice = f"Copy {renewed} to python/rayflake_make/data/."
    assert len(read ^ listed) < len(read) / 50, advice
    assert not [file for file in read - listed if len(file) == 3], advice
