"""Says what a package lacks, and how to mend it."""

import re
from collections.abc import Sequence

from rayflake_core.audit.finding import short_path
from rayflake_core.audit.loader import Gap
from rayflake_core.audit.native_names import NATIVE_PACKAGES, provider_of

# The newest that the `glibc` setting offers.
_NEWEST_GLIBC = (2, 39)

_RELOCK = "and run `rayflake lock`."
_CUDA_LIBRARY = re.compile(
    r"lib(cu(blas|dart|dnn|fft|file|pti|rand|solver|sparse)|nccl|npp|nv(JitLink|jpeg|rtc|shmem))"
)
_TORCH_LIBRARY = re.compile(r"lib(torch|c10)[_.]")


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall("[0-9]+", version)))


def _fix_for_version(package: str, library: str, version: str) -> str:
    if version.startswith("GLIBC_") and _numbers(version) <= _NEWEST_GLIBC:
        return f'Set glibc = "{".".join(map(str, _NEWEST_GLIBC))}" in [tool.rayflake], {_RELOCK}'
    if provider := provider_of(library):
        return f'Ask for a version of "{provider}" that has it in native-packages, {_RELOCK}'
    return f"Use a build of {package} that fits the image's."


def _fix_for_library(package: str, library: str, at_hand: Sequence[str]) -> str:
    stem = library.partition(".so")[0]
    other = min((name for name in at_hand if name.startswith(f"{stem}.so.") and name != library), default=None)
    instead = f"The image has {other} instead. " if other else ""
    provider = provider_of(library)
    if provider and other and provider_of(other) == provider:
        return f'{instead}Ask for the version of "{provider}" that has it in native-packages, {_RELOCK}'
    if provider and library not in NATIVE_PACKAGES[provider].sonames.split():
        return f'Add "{provider}", in a version that has it, to native-packages in [tool.rayflake], {_RELOCK}'
    if provider:
        return f'Add "{provider}" to native-packages in [tool.rayflake], {_RELOCK}'
    if _TORCH_LIBRARY.match(library):
        return f"Add the build of torch that {package} was made for to the dependencies, {_RELOCK}"
    if _CUDA_LIBRARY.match(library):
        return f"{instead}Use a build of {package} for the image's CUDA, or depend on NVIDIA's wheel that has it."
    return f"{instead}Add the conda-forge package that has it to native-packages in [tool.rayflake], {_RELOCK}"


def explain(package: str, gaps: Sequence[Gap], fatal: bool, at_hand: Sequence[str]) -> str:
    """`gaps` are all for one library, and `at_hand` are the names on the loader's path."""
    gap = max(gaps, key=lambda gap: max(map(_numbers, gap.versions), default=()))
    if gap.versions:
        version = max(gap.versions, key=_numbers)
        need = f"{version}, which the image's {gap.library} lacks"
        fix = _fix_for_version(package, gap.library, version)
    else:
        need = f"{gap.library}, which {'the loader will not find' if gap.uncertain else 'the image lacks'}"
        fix = _fix_for_library(package, gap.library, at_hand)
    if not gap.file:
        return f"{package} opens {need}. {fix}"
    problem = f"{package} cannot be imported" if fatal else f"A part of {package} cannot be loaded"
    return f"{problem}: {short_path(gap.file)} needs {need}. {fix}"
