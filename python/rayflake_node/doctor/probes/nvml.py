"""What the driver has noted of each GPU's health, through NVIDIA's own bindings. It starts no work on a GPU."""

import importlib.util
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from rayflake_node.doctor.probes.isolation import LibraryAbsentError, load

T = TypeVar("T")

# nvml.h's reasons for a lower clock. An idle GPU and one at its power limit are in order.
_THROTTLES = {0x8: "the hardware's slowdown", 0x20: "heat", 0x40: "heat", 0x80: "the power supply's brake"}
_MOST_LINKS = 36


@dataclass(frozen=True)
class Health:
    """A GPU that lacks a feature has nothing wrong with it."""

    # Since the driver was loaded.
    uncorrected_errors: int = 0
    remap_is_pending: bool = False
    remap_has_failed: bool = False
    links_up: int = 0
    throttled_by: tuple[str, ...] = ()
    # NVML's words, where the GPU can't be read at all.
    fault: str | None = None


def find_bindings() -> Path | None:
    """The project's nvidia-ml-py, or else the copy of it that Ray carries. Importing Ray would take a second."""
    if (own := importlib.util.find_spec("pynvml")) and own.origin and own.origin.endswith("/pynvml.py"):
        return Path(own.origin)
    ray = importlib.util.find_spec("ray")
    copy = Path(ray.origin).parent / "_private/thirdparty/pynvml/pynvml.py" if ray and ray.origin else None
    return copy if copy and copy.is_file() else None


def _health_of(nvml: Any, index: int) -> Health:
    def read(ask: Callable[[], T], otherwise: T) -> T:
        try:
            return ask()
        except (nvml.NVMLError_NotSupported, nvml.NVMLError_FunctionNotFound, nvml.NVMLError_InvalidArgument):
            return otherwise
        except nvml.NVMLError_NoPermission:
            # As on a slice of a GPU.
            return otherwise

    gpu = nvml.nvmlDeviceGetHandleByIndex(index)
    uncorrected = nvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED, nvml.NVML_VOLATILE_ECC
    _, _, is_pending, has_failed = read(partial(nvml.nvmlDeviceGetRemappedRows, gpu), (0, 0, 0, 0))
    links = [read(partial(nvml.nvmlDeviceGetNvLinkState, gpu, link), None) for link in range(_MOST_LINKS)]
    reasons = read(partial(nvml.nvmlDeviceGetCurrentClocksThrottleReasons, gpu), 0)
    return Health(
        read(partial(nvml.nvmlDeviceGetTotalEccErrors, gpu, *uncorrected), 0),
        bool(is_pending),
        bool(has_failed),
        links.count(1),
        tuple(dict.fromkeys(words for bit, words in _THROTTLES.items() if reasons & bit)),
    )


def health(bindings: Path | None) -> list[Health] | str:
    """A text says why NVML doesn't start."""
    load("libnvidia-ml.so.1")
    spec = importlib.util.spec_from_file_location("pynvml", bindings) if bindings else None
    if not (spec and spec.loader):
        raise LibraryAbsentError("nvidia-ml-py")
    nvml = sys.modules["pynvml"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(nvml)
    try:
        nvml.nvmlInit()
        count = nvml.nvmlDeviceGetCount()
    except nvml.NVMLError as error:
        return str(error)
    found = []
    for index in range(count):
        try:
            found.append(_health_of(nvml, index))
        except nvml.NVMLError as error:
            found.append(Health(fault=str(error)))
    return found
