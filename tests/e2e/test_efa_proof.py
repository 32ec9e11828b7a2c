"""All that the EFA images share, built and run: libfabric from Debian's source, and stand-ins for the other three."""

import json
from pathlib import Path

import pytest

from support.containers import running
from support.efa import STAND_INS, debian_archive, publish, recipes
from support.nix import ROOT, build_expression
from support.podman import load, podman, run_in
from support.process import run
from support.web import serving_folder

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def expression_of(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archives")
    debian = debian_archive()
    with serving_folder(folder) as address:
        names = ("aws-ofi-nccl", "gdrcopy", "nccl-tests")
        archives = {name: publish(STAND_INS / name, name, folder, address) for name in names}
        yield lambda attribute: recipes(attribute, archives=archives, debian=debian)


@pytest.fixture(scope="module")
def image(expression_of):
    oci = build_expression(expression_of("image.oci")).stdout.strip()
    reference = load(oci, "localhost/rayflake-efa-proof:eks-efa")
    yield reference
    podman("rmi", reference)


def shell(image, script):
    return run_in(image, "bash", "-euo", "pipefail", "-c", script).stdout


@pytest.fixture(scope="module")
def inventory(image):
    return {
        each["name"]: each for each in json.loads(shell(image, "cat /usr/share/rayflake/inventory.json"))["packages"]
    }


def test_fi_info_runs_from_the_contracts_path(image):
    assert "libfabric: 2.1.0" in shell(image, "/opt/amazon/efa/bin/fi_info --version")
    assert "provider: tcp" in shell(image, "FI_PROVIDER=tcp fi_info")


def test_libfabric_has_efa_and_finds_cudas_runtime(image):
    log = shell(image, "FI_LOG_LEVEL=info FI_PROVIDER=tcp fi_info 2>&1")
    assert "registering provider: efa" in log
    assert "FI_HMEM_CUDA not supported" not in log
    # It opens the runtime and then the driver, which a machine without a GPU lacks.
    assert "Failed to dlopen libcudart.so" not in log
    assert "Failed to dlopen libcuda.so.1" in log


def test_ours_is_the_only_libfabric_and_mpi_sends_through_it(image, inventory):
    assert len(shell(image, "find /usr /opt -name 'libfabric.so*' -type f").split()) == 1
    assert [each["type"] for name, each in inventory.items() if "libfabric" in name] == ["source"]
    ofi = "--mca pml cm --mca mtl ofi --mca opal_common_ofi_provider_include tcp"
    with running(image, "sleep", "infinity") as container:
        # The tcp provider cannot listen on loopback alone. This cable leads nowhere.
        cable = "link add ens5 up type veth peer far\nlink set far up\naddress add 10.76.0.1/24 dev ens5\n"
        run("nsenter", "--net", "--target", container.pid, "ip", "-batch", "-", input=cable)
        assert "sum 3," in container.bash(f"FI_PROVIDER=tcp mpirun --oversubscribe -n 2 {ofi} all_reduce_perf")


def test_a_program_with_cuda_mpi_and_nccl_runs(image, inventory):
    major, minor, patch = map(int, inventory["nvidia-nccl-cu13"]["version"].split("."))
    output = shell(image, "mpirun --oversubscribe -n 2 /usr/local/bin/all_reduce_perf")
    assert f"sum 3, NCCL {major * 10000 + minor * 100 + patch}, CUDA 13" in output


def test_the_loader_finds_the_plugin_and_gdrcopy_by_their_bare_names(image):
    script = """
import ctypes
ctypes.CDLL("libgdrapi.so").gdr_open
describe = ctypes.CDLL("libnccl-net.so").describe
describe.restype = ctypes.c_char_p
print(describe().decode(), "/opt/amazon/ofi-nccl/lib64/libnccl-net.so" in open("/proc/self/maps").read())
"""
    libfabric, topologies, mapped = run_in(image, "python", "-c", script).stdout.split()
    assert (libfabric, mapped) == ("2.1", "True")
    assert shell(image, f"ls {topologies}").split() == ["p4d-24xl-topo.xml"]


def test_the_sbom_names_the_pinned_source(expression_of):
    """It is a view of the plan, which knows nothing of the source that stands in here."""
    pinned = json.loads((ROOT / "nix/pkgs/releases.json").read_text())["libfabric"]
    sbom = Path(build_expression(expression_of("image.sbom")).stdout.strip(), "sbom.spdx.json")
    (package,) = (each for each in json.loads(sbom.read_bytes())["packages"] if each["name"] == "libfabric")
    assert (package["downloadLocation"], package["versionInfo"]) == (pinned["url"], pinned["version"])
    assert package["licenseDeclared"] == "BSD-2-Clause OR GPL-2.0-only"


@pytest.mark.parametrize("part", ["libfabric", "aws-ofi-nccl", "nccl-tests"])
def test_a_second_build_is_the_same(expression_of, part):
    for attribute in (f"{part}.compiled", part):
        build_expression(expression_of(attribute))
        run("nix-build", "--no-out-link", "--check", "--expr", expression_of(attribute), timeout=3600)
