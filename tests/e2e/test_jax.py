"""examples/jax, as a user's project. Its TPU nodes are simulated: they carry a TPU's labels and compute on the CPU."""

import json
import re

import pytest

from support.examples import follow_readme
from support.nix import ROOT, build_project, copy_of, packages_of
from support.podman import load, podman, run_in
from support.projects import layers_of, manifest_digest, rayflake

# It builds another image.
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = copy_of(ROOT / "examples/jax", tmp_path_factory.mktemp("jax") / "project")
    rayflake("build", folder, timeout=1800)
    return folder


@pytest.fixture(scope="module")
def image(project):
    reference = load(project / ".rayflake/eks/oci", "localhost/rayflake-test:jax")
    yield reference
    podman("rmi", reference)


def test_it_is_under_a_gigabyte_with_no_torch_and_no_cuda(project, image):
    assert sum(layer["size"] for layer in layers_of(project / ".rayflake/eks/oci").values()) < 1e9
    names = [package["name"] for package in packages_of(project)]
    assert "libtpu" in names
    assert [name for name in names if re.match("torch|nvidia|cuda|triton", name)] == []
    assert run_in(image, "bash", "-c", "env | grep -i 'cuda\\|nvidia'; ls /usr/local/cuda", check=False).stdout == ""


def test_the_doctor_finds_no_fault(image):
    [node] = json.loads(run_in(image, "rayflake", "doctor", "--json").stdout)["nodes"]
    checks = {check["name"]: check for check in node["checks"]}
    assert checks["driver"]["summary"] == "no NVIDIA driver, and no CUDA in the image"
    assert {checks[name]["status"] for name in ("driver", "gpu", "nccl")} == {"skip"}


@pytest.mark.parametrize(("slices", "hosts"), [(1, 1), (1, 2), (2, 2)], ids=["one host", "one slice", "two slices"])
def test_it_trains_on_simulated_tpus(image, slices, hosts):
    command = ["python", "simulate.py", f"--slices={slices}", f"--hosts-per-slice={hosts}"]
    output = run_in(image, *command, options=["--shm-size=2g", "--env=RAY_DEDUP_LOGS=0"]).stdout
    workers = sorted(map(json.loads, re.findall(r"finished: (.*)", output)), key=lambda worker: worker["rank"])

    assert [worker["tpu"] for worker in workers] == [f"simulated-{rank // hosts}" for rank in range(slices * hosts)]
    for worker in workers:
        assert (worker["devices"], worker["rows"]) == (4 * slices * hosts, 2048)
        assert worker["line"] == workers[0]["line"] == pytest.approx([3, -2], abs=0.01)
        if slices == 1:
            assert worker["megascale"] == {}
        else:
            assert worker["megascale"] == {
                "MEGASCALE_COORDINATOR_ADDRESS": "127.0.0.1",
                "MEGASCALE_PORT": "8081",
                "MEGASCALE_NUM_SLICES": str(slices),
                "MEGASCALE_SLICE_ID": worker["tpu"].removeprefix("simulated-"),
            }


def test_the_readmes_commands_train(cli, project):
    try:
        assert follow_readme(cli, "jax", project).count("finished: ") >= 1
    finally:
        podman("rmi", "localhost/jax-on-ray:eks", check=False)


def test_it_builds_to_the_same_digest_twice(project, tmp_path):
    assert manifest_digest(build_project(project)) == manifest_digest(project / ".rayflake/eks/oci")
    again = rayflake("build", copy_of(project, tmp_path / "elsewhere")).stdout
    assert again == f"jax-on-ray@{manifest_digest(project / '.rayflake/eks/oci')}\n"


def test_the_readmes_change_for_gpus_resolves_on_the_stock_cuda(tmp_path):
    project = tmp_path / "project"
    rayflake("init", project)
    [line] = re.findall(r'(?m)^ +"jax\[cuda13\].*', (ROOT / "examples/jax/README.md").read_text())
    text = (project / "pyproject.toml").read_text()
    (project / "pyproject.toml").write_text(text.replace("dependencies = [", f"dependencies = [\n{line}", 1))
    moved = rayflake("lock", project).stdout

    assert "jax-cuda13-plugin (Python): absent -> " in moved
    assert re.findall(r"(?m)^(?:nvidia|cuda|torch).*", moved) == []
    versions = {package["name"]: package["version"] for package in packages_of(project)}
    # nvJitLink is left out: it may be newer than the rest, and is in the stock image too.
    parts = [name for name in versions if re.match("nvidia-(cuda-|nvvm)", name)]
    assert {"nvidia-cuda-nvcc", "nvidia-cuda-runtime"} < set(parts)
    assert len({tuple(versions[name].split(".")[:2]) for name in parts}) == 1
    assert [name for name in versions if "cu12" in name] == []
