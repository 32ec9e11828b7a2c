"""The variables that rayflake gives an image."""

import posixpath

from rayflake.model.kinds import KINDS
from rayflake.model.plan import Plan
from rayflake.plan.cuda_compiler import STUBS

_ALWAYS = {
    "LANG": "C.UTF-8",
    "PYTHONUNBUFFERED": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    # The collectives that each rank remembers, for `rayflake doctor --hang`. Older releases of torch keep none.
    "TORCH_FR_BUFFER_SIZE": "2000",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    # For `uv run`, the image is the project's environment, and is in step with the lock already.
    "UV_PROJECT_ENVIRONMENT": "/usr",
    "UV_NO_SYNC": "1",
    # Else a driver under `uv run` uploads its folder, starts each worker through uv, and refuses a `pip` runtime_env.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
_WITH_CUDA = {
    "CUDA_HOME": "/usr/local/cuda",
    "NVIDIA_VISIBLE_DEVICES": "all",
    "NVIDIA_DRIVER_CAPABILITIES": "compute,utility",
    # GKE mounts the driver here and doesn't run ldconfig. The image itself has no such folder.
    "LD_LIBRARY_PATH": "/usr/local/nvidia/lib64",
}
# For -lcuda, on a node with the driver or without. The loader never looks here.
_WITH_STUBS = {"LIBRARY_PATH": "/usr/local/cuda/lib64/stubs"}
_WITH_EFA = {
    "FI_PROVIDER": "efa",
    # A pod has no huge pages unless it asks, and with them a data loader's fork can run out.
    "FI_EFA_USE_HUGE_PAGE": "0",
    # EFA's devices are named so. p6 also has InfiniBand ones, which only manage NVLink, and NCCL can hang on those.
    "NCCL_IB_HCA": "rdmap",
}


def stock_variables(plan: Plan, kind: str) -> dict[str, str]:
    home = plan.user.home
    has_cuda = any(each.name.startswith("nvidia-") and not each.build for each in plan.packages)
    # /usr/bin comes before what a mounted home may hold, and before the DLC's folders, which are links to it.
    path = ["/usr/local/sbin", "/usr/local/bin", "/usr/bin", f"{home}/.local/bin", "/usr/sbin"]
    path += ["/usr/local/cuda/bin", "/usr/local/nvidia/bin"] * has_cuda
    path += ["/opt/venv/bin", "/opt/amazon/openmpi/bin", "/opt/amazon/efa/bin"]
    return {
        "PATH": ":".join(path),
        "HOME": home,
        # Python's getpass.getuser() raises without it, under an id that /etc/passwd lacks.
        "USER": posixpath.basename(home),
        "RAYFLAKE_IMAGE": kind,
        # It outranks a .python-version. A path would also outrank the active environment, and so misdirect `uv pip`.
        "UV_PYTHON": plan.target.python,
        **_ALWAYS,
        **(_WITH_CUDA if has_cuda else {}),
        **(_WITH_STUBS if has_cuda and any(each.name == STUBS for each in plan.native) else {}),
        **(_WITH_EFA if KINDS[kind]["efa"] else {}),
    }
