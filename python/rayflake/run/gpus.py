"""Giving a container this machine's NVIDIA GPUs."""

import os
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from rayflake.run.engine import Docker, Engine

# Where NVIDIA's runtime is the default one, the image's own value would bring them all.
WITHOUT_GPUS = ["--env=NVIDIA_VISIBLE_DEVICES=void"]

_SIGNS_OF_A_DRIVER = ("/dev/nvidiactl", "/usr/lib/wsl/lib/libcuda.so.1")
_PODMANS_CDI_FOLDERS = ("/etc/cdi", "/var/run/cdi")
_CDI_KIND = "nvidia.com/gpu"


def _describe_gpus(folders: Iterable[str]) -> bool:
    files = (file for folder in folders for ending in ("json", "yaml") for file in Path(folder).glob(f"*.{ending}"))
    return any(os.access(file, os.R_OK) and _CDI_KIND.encode() in file.read_bytes() for file in files)


def gpu_options(engine: Engine) -> list[str]:
    if not any(Path(sign).exists() for sign in _SIGNS_OF_A_DRIVER):
        return []
    if isinstance(engine, Docker):
        if shutil.which("nvidia-container-runtime-hook"):
            return ["--gpus=all"]
        folders, fix = engine.info.get("CDISpecDirs") or [], "restart Docker"
    else:
        folders, fix = _PODMANS_CDI_FOLDERS, "run `sudo nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml`"
    if _describe_gpus(folders):
        return [f"--device={_CDI_KIND}=all"]
    print(
        f"warning: this machine has an NVIDIA driver, but {engine.program} cannot pass its GPUs on. "
        f"Install NVIDIA's container toolkit and {fix}, or pass --no-gpus.",
        file=sys.stderr,
    )
    return []
