"""The toolkit of a project that has NVIDIA's libraries and no nvcc, as every project on CUDA 12 does."""

import json
from pathlib import Path

import pytest

from support.efa import STAND_INS, debian_archive, publish, recipes
from support.nix import EVALUATE, FIXTURES, build_expression, copy_of, nix_string
from support.podman import load, podman, run_in
from support.process import run
from support.projects import assert_refused, built, new_project, python_of, rayflake, write_files
from support.sandbox import SCOPE
from support.web import serving_folder

pytestmark = pytest.mark.slow

# torch 2.8.0's own
CUDA_12_8 = ["nvidia-cuda-runtime-cu12==12.8.90", "nvidia-nccl-cu12==2.27.3"]
LOAD_AND_REPORT = """
import ctypes, importlib.util, pathlib
library = pathlib.Path(importlib.util.find_spec("versions").origin)
for name in ("libcudart.so.*", "libnccl.so.*"):
    ctypes.CDLL(next(library.parent.glob(f"nvidia/*/lib/{name}")))
print(library, flush=True)
ctypes.CDLL(library).report()
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return new_project(tmp_path_factory.mktemp("cuda-12"), f"dependencies = {json.dumps(CUDA_12_8)}")


def evaluate(folder, expression, cuda="12.8", **options):
    """`project` and `pkgs` are those of the folder, as if it had that CUDA."""
    bindings = f"""
    let
      loaded = planned {{ projectDir = /. + {nix_string(folder)}; }};
      project = loaded // {{ target = loaded.target // {{ cuda = {json.dumps(cuda)}; }}; }};
      pkgs = pkgsFor project;
    in """
    return run(*EVALUATE, "--json", "--strict", "--expr", SCOPE + bindings + expression, **options)


@pytest.mark.parametrize(
    ("wheels", "report"),
    [
        (CUDA_12_8, "nvcc 12.8, gcc 13, NCCL 22703"),
        (["nvidia-cuda-runtime-cu12==12.1.105", CUDA_12_8[1]], "nvcc 12.1, gcc 12, NCCL 22703"),
        (["nvidia-cuda-runtime-cu12==12.5.82", CUDA_12_8[1]], "nvcc 12.4, gcc 13, NCCL 22703"),
        (["nvidia-cuda-runtime-cu12==12.6.77", CUDA_12_8[1]], "nvcc 12.6, gcc 13, NCCL 22703"),
        # JAX's wheel of that name has ptxas and some headers, here of another release.
        (
            ["nvidia-cuda-runtime-cu12==12.9.79", "nvidia-cuda-nvcc-cu12==12.8.93", CUDA_12_8[1]],
            "nvcc 12.9, gcc 13, NCCL 22703",
        ),
        (["nvidia-cuda-runtime==13.0.96", "nvidia-nccl-cu13==2.32.3"], "nvcc 13.0, gcc 15, NCCL 23203"),
        (["nvidia-cuda-runtime==13.2.86", "nvidia-nccl-cu13==2.32.3"], "nvcc 13.2, gcc 15, NCCL 23203"),
    ],
    ids=["12.8", "12.1", "12.5", "12.6", "12.9", "13.0", "13.2"],
)
def test_a_source_package_compiles_a_kernel_and_links_the_projects_libraries(tmp_path, wheels, report):
    copy_of(FIXTURES / "cuda-library", tmp_path / "versions")
    body = f"""
        dependencies = {json.dumps([*wheels, "versions"])}
        [tool.poetry.dependencies]
        versions = {{ path = "versions" }}
        [tool.rayflake.source.versions]
        cuda-architectures = ["9.0"]
    """
    python = python_of(new_project(tmp_path, body))
    library, printed = run(python, "-c", LOAD_AND_REPORT).stdout.splitlines()
    assert printed == f"{report}, cudaSuccess"
    content = Path(library).read_bytes()
    assert b"sm_90" in content
    assert b"/nix/store" not in content


@pytest.mark.parametrize(
    ("cuda", "nvcc", "architectures"),
    [
        ("12.0", "12.1", "70 75 80 90"),
        ("12.3", "12.4", "70 75 80 90"),
        ("12.7", "12.6", "70 75 80 90"),
        ("12.8", "12.8", "70 75 80 90 100 120"),
        ("12.10", "12.9", "70 75 80 90 100 120"),
        ("13.9", "13.2", "75 80 90 100 120"),
    ],
)
def test_nvcc_is_the_nearest_and_is_asked_only_for_gpus_that_it_knows(project, cuda, nvcc, architectures):
    found, steps = json.loads(
        evaluate(project, "[ pkgs.cuda.nvccRelease pkgs.nccl-tests.compiled.steps ]", cuda).stdout
    )
    assert found == nvcc
    assert [word.split()[0].strip("'") for word in steps.split("code=sm_")[1:]] == architectures.split()


@pytest.mark.parametrize(
    ("cuda", "reason"), [("11.8", "has CUDA 11.8, and rayflake has nvcc 12.1"), (None, "has no CUDA")]
)
def test_a_project_that_no_nvcc_suits_is_refused(project, cuda, reason):
    assert_refused(evaluate(project, "pkgs.cuda.drvPath", cuda, check=False), reason)


def test_a_cuda_12_project_has_an_efa_image(project):
    names = 'map (package: package.name) (buildImage project "eks-efa").inventory.packages'
    packages = set(json.loads(evaluate(project, names).stdout))
    assert packages >= {"aws-ofi-nccl", "nccl-tests", "nvidia-nccl-cu12"}
    assert "cuda-nvcc-tools" not in packages


def build_stand_in(name, project, folder, **arguments):
    with serving_folder(folder) as address:
        archives = {name: publish(STAND_INS / name, name, folder, address)}
        expression = recipes(name, archives=archives, projectDir=str(project), **arguments)
        return Path(build_expression(expression).stdout.strip())


def test_nccl_tests_are_built_with_the_projects_cuda(project, tmp_path):
    program = (build_stand_in("nccl-tests", project, tmp_path) / "bin/all_reduce_perf").read_bytes()
    for text in (b"libcudart.so.12", b"sm_120"):
        assert text in program


def test_libfabric_and_the_plugin_are_built_with_the_projects_cuda(project, tmp_path):
    plugin = build_stand_in("aws-ofi-nccl", project, tmp_path, debian=debian_archive())
    assert b"cudaGetDeviceCount" in (plugin / "lib64/libnccl-net.so").read_bytes()


KERNEL = """
#include <cstdio>
#include <cuda.h>
__global__ void twice(float *values) { values[threadIdx.x] *= 2; }
extern "C" void report() {
    int version = 0;
    printf("%d.%d %d\\n", __CUDACC_VER_MAJOR__, __CUDACC_VER_MINOR__, cuDriverGetVersion(&version));
}
"""
# NVIDIA's stub stands in for a node's driver. It answers each call with error 34.
AS_DRIVER = "cp /usr/local/cuda/lib64/stubs/libcuda.so /usr/local/nvidia/lib64/libcuda.so.1"
WITH_DRIVERS_FOLDER = ["--mount=type=tmpfs,destination=/usr/local/nvidia/lib64,tmpfs-mode=1777"]


def test_an_image_with_cuda_12_compiles_and_links_the_driver_with_it_or_without(tmp_path):
    body = f"dependencies = {json.dumps(CUDA_12_8[:1])}\n[tool.rayflake]\ncuda-compiler = true\ninclude = ['a.cu']"
    project = write_files(new_project(tmp_path, body), {"a.cu": KERNEL + "int main() { report(); }"})
    assert "warning" not in rayflake("build", project, timeout=1800).stderr
    image = load(project / ".rayflake/eks/oci", "localhost/rayflake-test:nvcc")
    link = "$CUDA_HOME/bin/nvcc -arch=sm_90 a.cu -lcuda -o /tmp/a"
    script = f"{link}; ldd /tmp/a | grep -c 'libcuda.so.1 => not found'; {AS_DRIVER}; {link}; /tmp/a"
    assert run_in(image, "bash", "-ec", script, options=WITH_DRIVERS_FOLDER).stdout == "1\n12.8 34\n"
    podman("rmi", image)


def test_torchs_extension_builder_and_deepspeed_find_nvcc_in_a_cuda_12_image(tmp_path):
    script = """if True:
        import ctypes, torch
        from torch.utils.cpp_extension import load
        from deepspeed.ops.op_builder.builder import installed_cuda_version
        load("kernel", ["a.cu"], extra_ldflags=["-lcuda"], is_python_module=False, build_directory="/tmp")
        print(torch.version.cuda, installed_cuda_version(), flush=True)
        ctypes.CDLL("/tmp/kernel.so").report()
    """
    # Poetry locks for every Python that the project allows, and this torch's triton ends at 3.13.
    needs = [f"{name}; python_version < '3.14'" for name in ("torch==2.8.0", "deepspeed", "setuptools")]
    body = f'dependencies = {needs}\n[tool.rayflake]\ninclude = ["a.cu"]'
    project = write_files(new_project(tmp_path, body, timeout=1800), {"a.cu": f"#include <ATen/ATen.h>\n{KERNEL}"})
    image = load(built(project), "localhost/rayflake-test:nvcc")
    options = [*WITH_DRIVERS_FOLDER, "--env=TORCH_CUDA_ARCH_LIST=9.0"]
    printed = run_in(image, "bash", "-ec", f'{AS_DRIVER}; python -c "$0"', script, options=options).stdout
    assert printed.splitlines()[-2:] == ["12.8 (12, 8)", "12.8 34"]
    podman("rmi", image)
