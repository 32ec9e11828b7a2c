"""Everything that the checks know about one machine."""

import os
import resource
import socket
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rayflake_node.doctor import nccl_log, nccl_settings
from rayflake_node.doctor.probes import cuda, gdrcopy, kernels, libfabric, nccl, nvml, system
from rayflake_node.doctor.probes.fatbin import Target
from rayflake_node.doctor.probes.isolation import Answer, Probed, isolated

# With no requirement the whole answer is due in 3 s. A gate must not fail because eight GPUs are slow to start.
QUICK_SECONDS, PATIENT_SECONDS = 2.0, 120.0


@dataclass(frozen=True)
class Node:
    required: frozenset[str]
    environment: Mapping[str, str]
    ray_version: tuple[int, int] | None
    toolkit_version: tuple[int, int] | None
    nvjitlink_versions: list[tuple[int, int]]
    # Of nvcc and NVRTC.
    compiler_versions: list[tuple[int, int]]
    kernel_driver_version: str | None
    compat_library: Path | None
    driver: Probed[cuda.Driver | cuda.CudaFailure]
    gpus: Probed[list[cuda.Gpu] | cuda.CudaFailure]
    gpu_health: Probed[list[nvml.Health] | str]
    # By package. None where there is no GPU to read them for.
    kernels: Probed[dict[str, set[Target]]] | None
    nccl_settings: Mapping[str, str]
    nccl: Probed[nccl.Nccl]
    # None where NCCL wasn't started.
    nccl_start: Probed[str | None] | None
    interfaces: list[str]
    efa_adapters: list[system.Adapter]
    other_rdma_devices: list[str]
    fabric: Probed[libfabric.Fabric]
    gdrcopy_opens: Probed[bool]
    gdrdrv_loaded: bool
    memlock: system.Limit
    may_lock_any_memory: bool
    open_files: system.Limit
    shared_memory_bytes: int | None

    @property
    def image(self) -> str | None:
        return self.environment.get("RAYFLAKE_IMAGE") or None

    @property
    def efa_devices(self) -> list[str]:
        return self.fabric.value.devices if isinstance(self.fabric, Answer) else []

    @property
    def expects_efa(self) -> bool:
        return bool("efa" in self.required or self.efa_adapters or self.efa_devices)


def survey(required: frozenset[str], root: Path = Path("/")) -> Node:
    use_gpu = "gpu" in required
    seconds = PATIENT_SECONDS if required else QUICK_SECONDS
    settings = nccl_settings.read(root, os.environ)
    describe_nccl = partial(
        nccl.describe, system.torch_cuda_library(), system.nccl_wheel_library(), nccl_settings.plugin_names(settings)
    )
    # Left alone, libfabric starts CUDA as it loads.
    fabric_environment = {"FI_LOG_LEVEL": "warn"} | ({} if use_gpu else {"FI_HMEM": "system"})
    kernel_driver_version = system.kernel_driver_version(root)
    # Probes that use a GPU take turns: one in exclusive mode admits a single process.
    with ThreadPoolExecutor(1 if use_gpu else 7) as pool:
        driver = pool.submit(isolated, cuda.driver, seconds)
        gpus = pool.submit(isolated, partial(cuda.gpus, use_gpu), seconds if use_gpu else QUICK_SECONDS)
        health = pool.submit(isolated, partial(nvml.health, nvml.find_bindings()), seconds)
        library = pool.submit(isolated, describe_nccl, seconds)
        fabric = pool.submit(isolated, partial(libfabric.describe, "efa", use_gpu), seconds, fabric_environment)
        gdrcopy_opens = pool.submit(isolated, gdrcopy.opens, seconds)
        targets = pool.submit(_read_kernels, root, seconds) if use_gpu or kernel_driver_version else None
    return Node(
        required=required,
        environment=dict(os.environ),
        ray_version=system.ray_version(),
        toolkit_version=system.toolkit_version(),
        nvjitlink_versions=system.cuda_wheel_versions("nvidia-nvjitlink"),
        compiler_versions=system.cuda_wheel_versions("nvidia-cuda-nvcc", "nvidia-cuda-nvrtc"),
        kernel_driver_version=kernel_driver_version,
        compat_library=system.compat_library(root),
        driver=driver.result(),
        gpus=gpus.result(),
        gpu_health=health.result(),
        kernels=targets.result() if targets else None,
        nccl_settings=settings,
        nccl=library.result(),
        nccl_start=_start_nccl(library.result(), gpus.result()) if use_gpu else None,
        interfaces=[name for _, name in socket.if_nameindex()],
        efa_adapters=system.efa_adapters(root),
        other_rdma_devices=system.other_rdma_devices(root),
        fabric=fabric.result(),
        gdrcopy_opens=gdrcopy_opens.result(),
        gdrdrv_loaded=(root / "sys/module/gdrdrv").exists(),
        memlock=system.limit(resource.RLIMIT_MEMLOCK),
        may_lock_any_memory=system.may_lock_any_memory(root),
        open_files=system.limit(resource.RLIMIT_NOFILE),
        shared_memory_bytes=system.shared_memory_bytes(root),
    )


def _read_kernels(root: Path, seconds: float) -> Probed[dict[str, set[Target]]]:
    # For the time limit: a lazily pulled image downloads what is read.
    return isolated(partial(kernels.targets, kernels.libraries(root)), seconds)


def _start_nccl(
    library: Probed[nccl.Nccl], gpus: Probed[list[cuda.Gpu] | cuda.CudaFailure]
) -> Probed[str | None] | None:
    match library, gpus:
        case Answer(nccl.Nccl(path=path)), Answer([_, *_]):
            return isolated(partial(nccl.start, path), PATIENT_SECONDS, nccl_log.settings("/dev/stderr"))
    return None
