"""Every check, on made-up facts. tests/sanity/test_doctor.py runs the probes that gather real ones."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from rayflake_node.doctor.checks import CHECKS
from rayflake_node.doctor.checks.nccl_plugin import NEWEST_TESTED_NCCL
from rayflake_node.doctor.node import Node
from rayflake_node.doctor.probes.cuda import CudaFailure, Driver, Gpu
from rayflake_node.doctor.probes.fatbin import Target
from rayflake_node.doctor.probes.isolation import Absent, Answer, Broken
from rayflake_node.doctor.probes.libfabric import Fabric
from rayflake_node.doctor.probes.nccl import Nccl, Plugin
from rayflake_node.doctor.probes.nvml import Health
from rayflake_node.doctor.probes.system import Adapter, Limit
from rayflake_node.doctor.result import WARN, Result
from support.nix import ROOT
from support.process import run

H100 = Gpu("H100", (9, 0))
PLUGIN = Plugin("/opt/libnccl-net.so", [10, 11], usable=True, libfabric_version=(2, 6), series=(1, 21))
NCCL = Nccl("/wheel/libnccl.so.2", "2.32.3", {"torch": "/wheel/libnccl.so.2"}, PLUGIN)
FABRIC = Fabric((2, 6), ["rdmap1-rdm", "rdmap2-rdm"], gpu_memory=True)
COMPAT = Path("/usr/cuda-compat/libcuda.so.595.45.04")
CHOSE_EFA = "NCCL INFO NET/OFI Selected provider is efa, fabric is efa-direct\nNCCL INFO Using network Libfabric\n"

HEALTHY = Node(
    required=frozenset({"gpu", "efa"}),
    environment={"RAYFLAKE_IMAGE": "eks-efa", "RAY_AUTH_TOKEN": "s3cret"},
    ray_version=(2, 61),
    toolkit_version=(13, 2),
    nvjitlink_versions=[(13, 5)],
    compiler_versions=[(13, 2)],
    kernel_driver_version="580.95.05",
    compat_library=None,
    driver=Answer(Driver("/usr/lib64/libcuda.so.580.95.05", (13, 0))),
    gpus=Answer([H100, H100]),
    gpu_health=Answer([Health(links_up=18), Health(links_up=18)]),
    kernels=Answer({"torch": {Target((8, 0)), Target((9, 0))}}),
    nccl_settings={"NCCL_SOCKET_IFNAME": "^lo,docker"},
    nccl=Answer(NCCL),
    nccl_start=Answer(None, CHOSE_EFA),
    interfaces=["lo", "enp71s0"],
    efa_adapters=[Adapter.READY, Adapter.READY],
    other_rdma_devices=[],
    fabric=Answer(FABRIC),
    gdrcopy_opens=Answer(True),
    gdrdrv_loaded=True,
    memlock=Limit(None, None),
    may_lock_any_memory=False,
    open_files=Limit(65536, 65536),
    shared_memory_bytes=16 << 30,
)

OPTIONAL = {"required": frozenset()}
UNSTARTED = {"nccl_start": None}
NO_DRIVER = {"driver": Absent("libcuda.so.1"), "gpus": Absent("libcuda.so.1")} | UNSTARTED
OLD_DRIVER = {"driver": Answer(Driver("/usr/lib64/libcuda.so.1", (12, 8))), "kernel_driver_version": "570.1"}
CUDA_11_DRIVER = {"driver": Answer(Driver("/usr/lib64/libcuda.so.1", (11, 4))), "kernel_driver_version": "470.2"}
CUDA_12 = {"toolkit_version": (12, 8)}
THROUGH_COMPAT = {"driver": Answer(Driver(str(COMPAT), (13, 2))), "compat_library": COMPAT}
NO_DEVICES = {"fabric": Answer(Fabric((2, 6), []))} | UNSTARTED
NO_EFA = NO_DEVICES | {"efa_adapters": []}
NO_PLUGIN = {"nccl": Answer(replace(NCCL, plugin=None))} | UNSTARTED
NO_GPU_MEMORY = {"fabric": Answer(replace(FABRIC, gpu_memory=False), "libfabric:1:efa:f():2<warn> no CUDA device\n")}
NO_GDRDRV = {"gdrcopy_opens": Answer(False)}
SMALL_MEMLOCK = {"memlock": Limit(8 << 20, 8 << 20)}
IN_POD = {"environment": {"KUBERNETES_SERVICE_HOST": "10.100.0.1"}}
P6 = {"other_rdma_devices": ["ibp198s0f0", "ibp199s0f0"]}
SM_80, PTX_80 = Target((8, 0)), Target((8, 0), is_ptx=True)
SLOW = Broken("no answer in 2 s", timed_out=True)


def second_gpu(**health):
    return {"gpu_health": Answer([Health(links_up=18), replace(Health(links_up=18), **health)])}


def env(**variables):
    return {"environment": variables}


def settings(**variables):
    return {"nccl_settings": variables} | UNSTARTED


def plugin(**changes):
    return {"nccl": Answer(replace(NCCL, plugin=replace(PLUGIN, **changes)))} | UNSTARTED


def kernels(**packages):
    return {"kernels": Answer({name: set(targets) for name, targets in packages.items()})}


def cuda_error(code):
    return {"gpus": Answer(CudaFailure("cuInit", code, "CUDA_ERROR"))}


CASES = [
    ("driver", {}, "pass", "driver 580.95.05 runs CUDA 13.0; the image has 13.2"),
    ("driver", NO_DRIVER, "fail", "nvidia.com/gpu"),
    ("driver", NO_DRIVER | OPTIONAL, "skip", "no NVIDIA driver"),
    ("driver", OLD_DRIVER, "fail", "driver 580 or later"),
    ("driver", OLD_DRIVER | OPTIONAL, "fail", "add the native package cuda-compat"),
    ("driver", OLD_DRIVER | {"toolkit_version": (12, 9)}, "pass", "the image has 12.9"),
    ("driver", CUDA_12, "pass", "runs CUDA 13.0; the image has 12.8"),
    ("driver", CUDA_12 | {"driver": Answer(Driver("/usr/lib64/libcuda.so.1", (12, 0)))}, "pass", "runs CUDA 12.0"),
    ("driver", CUDA_12 | CUDA_11_DRIVER, "fail", "CUDA 12 needs driver 525 or later"),
    ("driver", CUDA_12 | CUDA_11_DRIVER, "fail", "too old for cuda-compat"),
    ("driver", CUDA_11_DRIVER, "fail", "too old for cuda-compat"),
    ("driver", OLD_DRIVER, "fail", "lock packages that are built for CUDA 12"),
    ("driver", OLD_DRIVER | {"compat_library": COMPAT}, "fail", "/usr/cuda-compat first in LD_LIBRARY_PATH"),
    ("driver", OLD_DRIVER | THROUGH_COMPAT, "pass", "driver 570.1 with cuda-compat"),
    ("driver", THROUGH_COMPAT | {"toolkit_version": (14, 0)}, "fail", "lock a cuda-compat of version 14"),
    ("driver", THROUGH_COMPAT | {"kernel_driver_version": "610.2"}, "fail", "hides the newer driver 610.2"),
    ("driver", {"compat_library": COMPAT, "kernel_driver_version": "610.2"}, "pass", "driver 610.2 runs"),
    ("driver", {"toolkit_version": None}, "fail", "the image has no CUDA"),
    ("driver", {"toolkit_version": None} | OPTIONAL, "skip", "the image has no CUDA"),
    ("driver", {"driver": Answer(CudaFailure("cuDriverGetVersion", 34, "STUB"))}, "fail", "stubs folder"),
    ("driver", {"driver": Broken("the probe died")}, "fail", "the probe died"),
    ("gpu", {}, "pass", "2 x H100; a kernel ran on each"),
    ("gpu", OPTIONAL, "pass", "--require gpu also runs a kernel"),
    ("gpu", NO_DRIVER, "fail", "no GPU"),
    ("gpu", {"gpus": Answer([])}, "fail", "sees no device"),
    ("gpu", cuda_error(100) | OPTIONAL, "skip", "no GPU"),
    ("gpu", cuda_error(100) | env(CUDA_VISIBLE_DEVICES=""), "fail", "CUDA_VISIBLE_DEVICES=''"),
    ("gpu", cuda_error(802), "fail", "fabricmanager"),
    ("gpu", cuda_error(804) | OPTIONAL, "warn", "data-centre"),
    ("gpu", cuda_error(999), "fail", "Xid"),
    ("gpu", {"gpus": Answer([H100, replace(H100, kernel_problem="wrong values")])}, "fail", "GPU 1: wrong values"),
    ("gpu", {"gpus": Answer([Gpu("V100", (7, 0))])}, "fail", "starts at 7.5"),
    ("gpu", {"gpus": Answer([Gpu("T4", (7, 5))])}, "pass", "1 x T4"),
    ("gpu", CUDA_12 | {"gpus": Answer([Gpu("V100", (7, 0))])}, "pass", "1 x V100"),
    ("gpu", CUDA_12 | {"gpus": Answer([Gpu("B200", (10, 0))])}, "pass", "1 x B200"),
    ("gpu", {"toolkit_version": (12, 6), "gpus": Answer([Gpu("B200", (10, 0))])}, "warn", "CUDA 12.8 or later"),
    ("gpu", {"toolkit_version": None, "gpus": Answer([Gpu("B200", (10, 0))])}, "pass", "1 x B200"),
    ("gpu", {"gpus": SLOW}, "fail", "no answer"),
    ("gpu", {"gpus": SLOW} | OPTIONAL, "skip", "--require gpu waits"),
    ("kernels", {}, "pass", "9.0 in torch"),
    ("kernels", kernels(torch=[SM_80], apex=[SM_80]), "fail", "torch has no code for compute capability 9.0"),
    ("kernels", kernels(torch=[SM_80]) | OPTIONAL, "warn", "built for 8.0"),
    ("kernels", kernels(torch=[Target((9, 0))], apex=[SM_80]), "warn", '"9.0" to cuda-architectures'),
    ("kernels", kernels(torch=[PTX_80]), "fail", "too old to compile"),
    ("kernels", kernels(torch=[PTX_80]) | CUDA_12, "warn", "only PTX"),
    ("kernels", {"gpus": Answer([H100, Gpu("T4", (7, 5))])}, "fail", "capability 7.5"),
    ("kernels", kernels(), "skip", "no GPU code"),
    ("kernels", NO_DRIVER, "skip", "no GPU"),
    ("kernels", {"kernels": SLOW} | OPTIONAL, "skip", "--require gpu waits"),
    ("nvjitlink", {}, "pass", "nvJitLink 13.5 links the code of CUDA 13.2"),
    ("nvjitlink", {"nvjitlink_versions": [(13, 0)]}, "warn", "nvidia-nvjitlink>=13.2,<14"),
    ("nvjitlink", {"compiler_versions": [(13, 2), (13, 6)]}, "warn", "code of CUDA 13.6"),
    ("nvjitlink", CUDA_12, "warn", "nvidia-nvjitlink-cu12>=12.8,<13"),
    ("nvjitlink", CUDA_12 | {"nvjitlink_versions": [(13, 5), (12, 8)]}, "pass", "nvJitLink 12.8"),
    ("nvjitlink", {"nvjitlink_versions": []}, "skip", "no nvJitLink"),
    ("nccl", {}, "pass", "NCCL 2.32.3 from /wheel/libnccl.so.2"),
    ("nccl", {"nccl": Answer(replace(NCCL, copies={"torch": "/a", "the wheel": "/b"}))}, "warn", "torch has /a"),
    ("nccl", {"nccl": Broken("libstdc++.so.6: cannot open")}, "fail", "libstdc++"),
    ("nccl", {"nccl_start": Answer("internal error", "x.cc:1 NCCL WARN no interface\n")}, "fail", "no interface"),
    ("nccl", {"nccl_start": Answer("internal error")}, "fail", "internal error"),
    ("nccl", {"nccl_start": SLOW}, "fail", "doesn't start"),
    ("nccl-interface", {}, "pass", "matches an interface"),
    ("nccl-interface", settings(), "pass", "itself"),
    ("nccl-interface", settings(NCCL_SOCKET_IFNAME="eth0"), "fail", "has: lo, enp71s0"),
    ("nccl-interface", settings(NCCL_SOCKET_IFNAME="enp71s0\r"), "fail", "Windows line end"),
    (
        "nccl-interface",
        settings(NCCL_SOCKET_IFNAME="^lo,docker") | {"interfaces": ["enp71s0", "pod-id-link0"]},
        "warn",
        "pod-id-link0",
    ),
    ("nccl-interface", {"interfaces": ["lo"]} | OPTIONAL, "warn", "NCCL_SOCKET_IFNAME=lo"),
    ("nccl-network", {}, "pass", "NCCL chose EFA"),
    ("nccl-network", UNSTARTED, "pass", "would use EFA"),
    ("nccl-network", settings(NCCL_NET="libfabric"), "pass", "would use EFA"),
    ("nccl-network", settings(NCCL_NET="OFI"), "pass", "would use EFA"),
    ("nccl-network", settings(NCCL_NET="ofi") | NO_EFA | OPTIONAL, "warn", "would not start"),
    ("nccl-network", {"nccl_start": Answer(None, CHOSE_EFA.replace("Libfabric", "OFI"))}, "pass", "NCCL chose EFA"),
    ("nccl-network", NO_PLUGIN | env(RAYFLAKE_IMAGE="eks"), "fail", ".#eks-efa-image"),
    ("nccl-network", NO_PLUGIN | NO_EFA | env(RAYFLAKE_IMAGE="ec2"), "fail", ".#ec2-efa-image"),
    ("nccl-network", NO_PLUGIN | OPTIONAL, "warn", "would use sockets, not EFA"),
    ("nccl-network", NO_PLUGIN | NO_EFA | OPTIONAL, "pass", "this node has no EFA"),
    ("nccl-network", NO_PLUGIN | settings(NCCL_NET_PLUGIN="none"), "fail", "NCCL_NET_PLUGIN='none'"),
    (
        "nccl-network",
        {"nccl": Answer(replace(NCCL, plugin=None, plugin_error="libhwloc.so.15: cannot open"))} | UNSTARTED,
        "fail",
        "libhwloc",
    ),
    ("nccl-network", settings(NCCL_NET="Socket"), "fail", "rules the plugin out"),
    ("nccl-network", plugin(usable=False, interfaces=[4]), "fail", "(v4)"),
    ("nccl-network", plugin(libfabric_version=None), "fail", "not aws-ofi-nccl"),
    ("nccl-network", plugin(libfabric_version=(1, 17)), "fail", "needs 1.22"),
    ("nccl-network", NO_DEVICES, "fail", "no EFA device"),
    ("nccl-network", NO_EFA | OPTIONAL | settings(NCCL_NET="Libfabric"), "warn", "would not start"),
    (
        "nccl-network",
        {"nccl_start": Answer(None, "NCCL WARN NET/OFI init failed\nNCCL INFO Using network Socket\n")},
        "fail",
        "NET/OFI init failed",
    ),
    ("nccl-network", {"nccl_start": Answer(None, CHOSE_EFA.replace("is efa,", "is tcp,"))}, "fail", "provider tcp"),
    ("nccl-plugin", {}, "warn", "NCCL up to 2.31"),
    ("nccl-plugin", {"nccl": Answer(replace(NCCL, version="2.31.2"))}, "pass", "aws-ofi-nccl 1.21 with NCCL 2.31.2"),
    ("nccl-plugin", plugin(series=(1, 99)), "skip", "doesn't know"),
    ("nccl-plugin", NO_EFA, "skip", "doesn't use"),
    ("nccl-infiniband", {}, "pass", "no InfiniBand"),
    ("nccl-infiniband", P6, "warn", "NCCL_IB_HCA=rdmap"),
    ("nccl-infiniband", P6 | settings(NCCL_IB_HCA="^ibp198"), "warn", "(ibp199s0f0)"),
    ("nccl-infiniband", P6 | settings(NCCL_IB_HCA="rdmap"), "pass", "no InfiniBand"),
    ("nccl-infiniband", P6 | settings(NCCL_IB_DISABLE="1"), "pass", "no InfiniBand"),
    ("nccl-infiniband", P6 | NO_EFA, "skip", "doesn't use EFA"),
    ("efa", {}, "pass", "libfabric 2.6 finds 2 EFA devices"),
    ("efa", NO_EFA, "fail", "no EFA adapter"),
    ("efa", NO_EFA | OPTIONAL, "skip", "0 EFA devices"),
    ("efa", {"fabric": Absent("libfabric.so.1")}, "fail", "no libfabric"),
    ("efa", NO_DEVICES | {"efa_adapters": [Adapter.NO_KERNEL_DRIVER]}, "fail", "ib_uverbs"),
    ("efa", NO_DEVICES | {"efa_adapters": [Adapter.NO_DEVICE_FILE]}, "fail", "vpc.amazonaws.com/efa"),
    ("efa", NO_DEVICES | {"efa_adapters": [Adapter.NO_PERMISSION]} | OPTIONAL, "warn", "mode 666"),
    ("efa", NO_DEVICES | env(FI_PROVIDER="tcp"), "fail", "FI_PROVIDER='tcp'"),
    ("efa", NO_DEVICES | env(FI_PROVIDER="efa"), "fail", "rdma-core"),
    ("efa", {"efa_adapters": [Adapter.READY, Adapter.NO_DEVICE_FILE] * 2}, "warn", "the node has 4"),
    ("efa-gpu-memory", {}, "pass", "accepts"),
    ("efa-gpu-memory", NO_GPU_MEMORY, "fail", "It says: no CUDA device"),
    ("efa-gpu-memory", NO_GPU_MEMORY | env(RAYFLAKE_IMAGE="ec2"), "fail", "ec2-efa"),
    ("efa-gpu-memory", {"fabric": Answer(replace(FABRIC, gpu_memory=None))}, "skip", "--require gpu"),
    ("gdrdrv", {}, "pass", "GDRCopy works"),
    ("gdrdrv", NO_GDRDRV | {"gdrdrv_loaded": False}, "warn", "a driver for CUDA 13.3"),
    ("gdrdrv", {"gdrcopy_opens": SLOW} | OPTIONAL, "skip", "--require gpu waits"),
    ("gdrdrv", {"gdrcopy_opens": SLOW}, "warn", "no answer"),
    ("gdrdrv", NO_GDRDRV, "warn", "NVIDIA_GDRCOPY"),
    ("gdrdrv", NO_GDRDRV | {"gdrdrv_loaded": False}, "warn", "not loaded"),
    ("gdrdrv", NO_GDRDRV | NO_EFA, "skip", "no EFA"),
    ("memlock", {}, "pass", "unlimited"),
    ("memlock", SMALL_MEMLOCK, "fail", "memlock=-1:-1"),
    ("memlock", SMALL_MEMLOCK | IN_POD, "fail", "LimitMEMLOCK=infinity"),
    ("memlock", {"memlock": Limit(65536, None)} | OPTIONAL, "warn", "ulimit -l unlimited"),
    ("memlock", SMALL_MEMLOCK | {"may_lock_any_memory": True}, "pass", "unlimited"),
    ("memlock", SMALL_MEMLOCK | NO_EFA | OPTIONAL, "skip", "8 MiB"),
    ("gpu-memory", {}, "pass", "no uncorrected error"),
    ("gpu-memory", second_gpu(remap_has_failed=True), "fail", "Replace the node"),
    ("gpu-memory", second_gpu(uncorrected_errors=1) | OPTIONAL, "warn", "GPU 1 has had 1 uncorrected error"),
    ("gpu-memory", {"gpu_health": Answer("Driver Not Loaded")}, "skip", "Driver Not Loaded"),
    ("nvlink", {}, "pass", "18 links"),
    ("nvlink", second_gpu(links_up=16), "fail", "GPU 1 has 16 up"),
    ("nvlink", second_gpu(links_up=0), "warn", "GPU 1 has 0 up"),
    ("nvlink", {"gpu_health": Answer([Health(), Health()])}, "skip", "no NVLink"),
    ("gpu-throttling", {}, "pass", "no GPU is slowed"),
    ("gpu-throttling", second_gpu(throttled_by=("heat",)), "warn", "GPU 1 is slowed by heat"),
    ("open-files", {}, "pass", "65536"),
    ("open-files", {"open_files": Limit(1024, 524288)}, "warn", "ulimit -n 65536"),
    ("open-files", {"open_files": Limit(1024, 4096)}, "warn", "--ulimit nofile"),
    ("shm", {}, "pass", "16 GiB"),
    ("shm", {"shared_memory_bytes": 0}, "pass", "unlimited"),
    ("shm", {"shared_memory_bytes": 64 << 20}, "warn", "64 MiB"),
    ("shm", {"shared_memory_bytes": None}, "fail", "can't be written"),
    ("ray-token", {}, "pass", "RAY_AUTH_TOKEN"),
    ("ray-token", env(RAY_ENABLE_K8S_TOKEN_AUTH="true"), "pass", "Kubernetes"),
    ("ray-token", env(), "warn", "refuses"),
    ("ray-token", env(RAY_AUTH_MODE="Disabled"), "warn", "is off"),
    ("ray-token", {"ray_version": (2, 56)}, "warn", "is off"),
    ("ray-token", env(RAY_AUTH_MODE="off"), "fail", "only token and disabled"),
    ("ray-token", env(RAY_AUTH_TOKEN="\n"), "fail", "blank"),
    ("ray-token", env(RAY_AUTH_TOKEN_PATH="/missing"), "fail", "/missing"),
]


@pytest.mark.parametrize(("name", "facts", "status", "words"), CASES)
def test_verdict(name, facts, status, words):
    result = CHECKS[name](replace(HEALTHY, **facts))
    assert result.status == status
    assert words in f"{result.summary} {result.cause} {result.fix}"
    assert "s3cret" not in repr(result)


@pytest.mark.parametrize("name", CHECKS)
def test_each_check_has_a_case_that_passes_and_one_that_does_not(name):
    statuses = {status for check, _, status, _ in CASES if check == name}
    assert "pass" in statuses
    assert statuses & {"warn", "fail"}


def test_an_image_with_no_cuda_gets_no_complaint():
    absent = {"toolkit_version": None} | {fact: Absent(fact) for fact in ("nccl", "fabric", "gdrcopy_opens")}
    node = replace(HEALTHY, **OPTIONAL | NO_DRIVER | NO_EFA | absent)
    assert {check(node).status for check in CHECKS.values()} == {"pass", "skip"}


def test_the_command_for_a_nodes_locked_memory_writes_containerds_setting(tmp_path):
    _, command, _ = CHECKS["memlock"](replace(HEALTHY, **SMALL_MEMLOCK | IN_POD)).fix.split("`")
    run("sh", "-c", 'systemctl() { echo "$@" >>calls; }; ' + command.replace("/etc/", "etc/"), cwd=tmp_path)
    (written,) = tmp_path.glob("etc/systemd/system/containerd.service.d/*.conf")
    assert written.read_text() == "[Service]\nLimitMEMLOCK=infinity\n"
    assert (tmp_path / "calls").read_text() == "daemon-reload\ntry-restart containerd\n"


def test_the_doctor_knows_the_pinned_plugin():
    pinned = json.loads((ROOT / "nix/pkgs/releases.json").read_text())["aws-ofi-nccl"]["version"]
    assert tuple(map(int, pinned.split(".")[:2])) in NEWEST_TESTED_NCCL


def test_tokens_in_files(tmp_path):
    (tmp_path / ".ray").mkdir()
    (tmp_path / ".ray/auth_token").write_text("s3cret\n")
    for variables in (env(HOME=str(tmp_path)), env(RAY_AUTH_TOKEN_PATH=str(tmp_path / ".ray/auth_token"))):
        assert CHECKS["ray-token"](replace(HEALTHY, **variables)).status == "pass"


def test_a_problem_must_have_a_cause_and_a_fix():
    with pytest.raises(ValueError, match="cause and a fix"):
        Result(WARN, "something is wrong")
