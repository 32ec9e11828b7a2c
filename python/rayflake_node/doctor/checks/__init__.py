"""The checks, in the order in which they are shown. Their names are part of the JSON, so they never change."""

from collections.abc import Callable

from rayflake_node.doctor.checks import (
    efa,
    gpu,
    gpu_health,
    kernels,
    limits,
    nccl,
    nccl_network,
    nccl_plugin,
    ray_token,
)
from rayflake_node.doctor.node import Node
from rayflake_node.doctor.result import Result

CHECKS: dict[str, Callable[[Node], Result]] = {
    "driver": gpu.driver,
    "gpu": gpu.devices,
    "gpu-memory": gpu_health.memory,
    "nvlink": gpu_health.links,
    "gpu-throttling": gpu_health.throttling,
    "kernels": kernels.architectures,
    "nvjitlink": kernels.jit_linker,
    "nccl": nccl.library,
    "nccl-interface": nccl.interface,
    "nccl-network": nccl_network.network,
    "nccl-plugin": nccl_plugin.pairing,
    "nccl-infiniband": nccl_plugin.infiniband,
    "efa": efa.devices,
    "efa-gpu-memory": efa.gpu_memory,
    "gdrdrv": efa.gdrdrv,
    "memlock": limits.memlock,
    "open-files": limits.open_files,
    "shm": limits.shared_memory,
    "ray-token": ray_token.token,
}
