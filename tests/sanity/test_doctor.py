"""The doctor's probes in the image: on the real libraries, and on stand-ins for those that need hardware."""

import importlib.metadata
import json
import os
from functools import partial

import pytest

from rayflake_node.doctor.checks import CHECKS
from rayflake_node.doctor.probes import cuda, libfabric
from rayflake_node.doctor.probes.fatbin import targets_of
from rayflake_node.doctor.probes.isolation import isolated
from sanity.commands import run
from support import stand_ins

CUDA_HEADERS = "-I/usr/local/cuda/include"


def doctor(*arguments, **environment):
    result = run("rayflake", "doctor", "--json", *arguments, env=environment, check=False)
    report = json.loads(result.stdout)
    assert result.returncode == (0 if report["ok"] else 1)
    return {check["name"]: check for check in report["nodes"][0]["checks"]}


def with_status(checks, *statuses):
    return {name for name, check in checks.items() if check["status"] in statuses}


def plugin(path, interface, fabric):
    return stand_ins.build("nccl_plugin", path, f"-DINTERFACE=ncclNetPlugin_v{interface}", fabric)


@pytest.fixture(scope="module")
def hardware(tmp_path_factory):
    """A folder of stand-ins that make this look like a node with GPUs and EFA. NCCL's is in a folder of its own."""
    folder = tmp_path_factory.mktemp("stand-ins")
    stand_ins.build("cuda", folder / "libcuda.so.1", CUDA_HEADERS)
    stand_ins.build("gdrapi", folder / "libgdrapi.so")
    stand_ins.build("nvml", folder / "libnvidia-ml.so.1")
    stand_ins.build("nccl", folder / "nccl/libnccl.so.2", CUDA_HEADERS)
    plugin(folder / "libnccl-net.so", 10, stand_ins.build("fabric", folder / "libfabric.so.1"))
    return folder


@pytest.fixture
def gate(hardware):
    """What a pod runs before `ray start`, on the stand-in node."""
    return partial(
        doctor,
        "--require=gpu,efa",
        LD_LIBRARY_PATH=str(hardware),
        # RPATH would find the real ones before LD_LIBRARY_PATH.
        LD_PRELOAD=f"{hardware}/nccl/libnccl.so.2 {hardware}/libfabric.so.1",
        NCCL_SOCKET_IFNAME="lo",
        RAYFLAKE_IMAGE="eks-efa",
    )


def test_a_node_without_hardware_is_healthy_and_no_network_is_touched(tmp_path):
    guard = {
        "LD_PRELOAD": str(stand_ins.build("no_network", tmp_path / "guard.so")),
        "NETWORK_WITNESS": str(tmp_path / "witness"),
    }
    checks = doctor(**guard)
    assert list(checks) == list(CHECKS)
    assert not with_status(checks, "fail")
    assert not (tmp_path / "witness").exists()
    run("python", "-c", "import socket; socket.socket()", env=guard, check=False)
    assert (tmp_path / "witness").exists()


def test_the_gate_refuses_it_and_names_the_efa_image():
    checks = doctor("--require", "gpu,efa")
    assert with_status(checks, "fail") >= {"driver", "gpu", "nccl-network", "efa"}
    assert f".#{os.environ['RAYFLAKE_IMAGE']}-efa-image" in checks["nccl-network"]["fix"]
    assert checks["nccl"]["status"] == "pass"
    assert f"NCCL {importlib.metadata.version('nvidia-nccl-cu13')} from" in checks["nccl"]["summary"]


def test_the_gate_admits_a_stand_in_node(gate):
    checks = gate()
    assert with_status(checks, "pass") >= {"driver", "gpu", "nccl-interface", "efa", "efa-gpu-memory", "gdrdrv"}
    assert checks["gpu"]["summary"] == "2 x Stand-in GPU; a kernel ran on each"
    assert checks["efa"]["summary"] == "libfabric 2.6 finds 2 EFA devices"
    assert checks["nccl-network"]["summary"] == "NCCL chose EFA"
    assert checks["nccl-plugin"]["summary"] == "aws-ofi-nccl 1.21 with NCCL 2.99.1 is untested"
    assert with_status(checks, "pass") >= {"kernels", "nvjitlink", "gpu-memory", "nvlink", "gpu-throttling"}
    assert "torch" in checks["kernels"]["summary"]
    # The stand-in is a second NCCL, and the doctor must see that torch would get it.
    assert checks["nccl"]["summary"].startswith("NCCL 2.99.1")
    assert "more than one NCCL: torch has" in checks["nccl"]["cause"]


@pytest.mark.parametrize(
    ("fault", "name", "status", "words"),
    [
        ("old", "driver", "fail", "needs driver 580"),
        ("fabric", "gpu", "fail", "cuInit returned CUDA_ERROR_STAND_IN (802)"),
        ("wrong", "gpu", "fail", "GPU 1: the kernel computed wrong values"),
        ("crash", "gpu", "fail", "Aborted"),
        ("sockets", "nccl-network", "fail", "NET/OFI initialization failed"),
        ("host-memory", "efa-gpu-memory", "fail", "not compiled with FI_HMEM"),
        ("gdrdrv", "gdrdrv", "warn", "gdrdrv module"),
        ("ecc", "gpu-memory", "fail", "GPU 1 has had 3 uncorrected errors"),
        ("remap", "gpu-memory", "fail", "GPU 1 has a bad row"),
        ("lost", "gpu-memory", "fail", "GPU 1 can't be read"),
        ("nvlink", "nvlink", "fail", "GPU 1 has 17 up, and others have 18"),
        ("heat", "gpu-throttling", "warn", "GPU 1 is slowed by heat"),
    ],
)
def test_faults_of_the_stand_in_node(gate, fault, name, status, words):
    check = gate(STAND_IN_FAULT=fault)[name]
    assert check["status"] == status
    assert words in check["cause"]


def test_a_gpu_without_ecc_is_healthy(gate):
    assert gate(STAND_IN_FAULT="no-ecc")["gpu-memory"]["status"] == "pass"


def test_a_driver_that_hangs_does_not_hang_the_doctor(hardware):
    assert "slow to answer" in doctor(LD_LIBRARY_PATH=str(hardware), STAND_IN_FAULT="hang")["gpu"]["summary"]


def test_the_real_nccl_is_started_and_its_refusal_shown(hardware):
    check = doctor("--require=gpu", LD_LIBRARY_PATH=str(hardware))["nccl"]
    assert check["status"] == "fail"
    assert "cuda" in check["cause"].lower()


def test_a_plugin_is_held_to_the_real_nccls_interfaces(hardware, tmp_path):
    def network(**environment):
        libraries = {"LD_LIBRARY_PATH": f"{tmp_path}:{hardware}", "LD_PRELOAD": f"{hardware}/libfabric.so.1"}
        return doctor("--require=efa", **libraries, **environment)["nccl-network"]

    assert network()["status"] == "pass"
    plugin(tmp_path / "libnccl-net-ancient.so", 2, hardware / "libfabric.so.1")
    assert "knows none of" in network(NCCL_NET_PLUGIN="ancient")["cause"]
    needed = stand_ins.build("fabric", tmp_path / "libgone.so")
    plugin(tmp_path / "libnccl-net.so", 10, needed)
    needed.unlink()
    assert "libgone.so: cannot open" in network()["cause"]


def test_the_real_libfabric_understands_the_query():
    assert "lo" in isolated(partial(libfabric.describe, "tcp", False), 60).value.devices


@pytest.mark.parametrize("architecture", ["sm_75", "sm_90", "sm_100"])
def test_the_kernel_compiles(tmp_path, architecture):
    (tmp_path / "squares.ptx").write_text(cuda.SQUARES_PTX)
    run("ptxas", f"-arch={architecture}", "squares.ptx", "-o", "squares.cubin", cwd=tmp_path)
    assert b"squares" in (tmp_path / "squares.cubin").read_bytes()


def test_the_architectures_that_nvcc_compiled_for_are_read(tmp_path):
    (tmp_path / "kernel.cu").write_text("__global__ void twice(int *value) { *value *= 2; }\n")
    codes = [("80", "sm_80"), ("80", "compute_80"), ("90a", "sm_90a"), ("100f", "sm_100f")]
    gencode = [f"-gencode=arch=compute_{architecture},code={code}" for architecture, code in codes]
    run("nvcc", "-c", *gencode, "kernel.cu", cwd=tmp_path)
    assert list(map(str, sorted(targets_of(tmp_path / "kernel.o")))) == ["8.0", "8.0 (PTX)", "9.0a", "10.0f"]


def test_every_node_of_a_cluster_is_checked(ray_cluster):
    assert doctor("--address", "auto")["ray-token"]["status"] == "pass"


def test_a_wrong_token_is_explained(ray_cluster):
    result = run("rayflake", "doctor", "--address", "auto", env={"RAY_AUTH_TOKEN": "wrong"}, check=False)
    assert result.returncode == 1
    assert "RAY_AUTH_TOKEN" in result.stderr
    assert "Traceback" not in result.stderr
