"""Giving a container this machine's NVIDIA GPUs."""

import shutil
import sys
from pathlib import Path

from rayflake.run.cdi import ALL_GPUS, find_spec, version_in
from rayflake.run.engine import Docker, Engine

# Where NVIDIA's runtime is the default one, the image's own value would bring them all.
WITHOUT_GPUS = ["--env=NVIDIA_VISIBLE_DEVICES=void"]

_SIGNS_OF_A_DRIVER = ("/dev/nvidiactl", "/usr/lib/wsl/lib/libcuda.so.1")
_PODMANS_CDI_FOLDERS = ("/etc/cdi", "/var/run/cdi")
_DEVICES = Path("/dev")
_BY_CDI = [f"--device={ALL_GPUS}"]


def gpu_options(engine: Engine) -> list[str]:
    if not any(Path(sign).exists() for sign in _SIGNS_OF_A_DRIVER):
        return []
    if isinstance(engine, Docker):
        options, fix = _for_docker(engine), "restart Docker"
    else:
        options, fix = _for_podman(engine), "run `sudo nvidia-ctk cdi generate --output=/var/run/cdi/nvidia.yaml`"
    if not options:
        print(
            f"warning: this machine has an NVIDIA driver, but {engine.program} cannot pass its GPUs on. "
            f"Install NVIDIA's container toolkit and {fix}, or pass --no-gpus.",
            file=sys.stderr,
        )
    return options


def _for_podman(podman: Engine) -> list[str]:
    spec = find_spec(_PODMANS_CDI_FOLDERS)
    if spec is None:
        return []
    # From 1.19.1 on the toolkit writes CDI 0.7: https://github.com/NVIDIA/nvidia-container-toolkit/issues/1860
    oldest_that_reads_it = (4, 3) if spec.version <= (0, 5) else (5, 1)
    return _BY_CDI if version_in(podman.ask("--version")) >= oldest_that_reads_it else spec.spelt_out()


def _for_docker(docker: Docker) -> list[str]:
    has_spec = find_spec(docker.info.get("CDISpecDirs") or []) is not None
    has_read_it = any(device.get("ID") == ALL_GPUS for device in docker.info.get("DiscoveredDevices") or [])
    if (has_spec and has_read_it) or not shutil.which("nvidia-container-runtime-hook"):
        return _BY_CDI if has_spec else []
    # The hook opens the devices behind systemd's back, and a reload closes those that Docker wasn't told of:
    # https://github.com/NVIDIA/nvidia-container-toolkit/issues/1227
    return ["--gpus=all", *(f"--device={each}" for each in sorted(_DEVICES.glob("nvidia*")) if each.is_char_device())]
