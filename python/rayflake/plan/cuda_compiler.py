"""What an image needs to compile CUDA code as it runs. The pins are rayflake's own, so no lock records them."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import msgspec

from rayflake.data import table
from rayflake.flake import FLAKE, pinned
from rayflake.model.package import NativePackage, by_name
from rayflake.model.project import Project
from rayflake.plan.built_against import named_in
from rayflake_core.cpu import CPU
from rayflake_core.errors import UserError

LAYER = "cuda-compiler"

_LOCKS = "pkgs/cuda-compilers"
_NVCC_WHEEL, _NATIVE_NVCC, STUBS = "nvidia-cuda-nvcc", "cuda-nvcc-tools", f"cuda-driver-dev_{CPU.conda_subdir}"


class Compiler(NamedTuple):
    # For its own layer.
    added: dict[str, NativePackage]
    # An older gcc in place of the image's, where nvcc refuses that.
    gcc: dict[str, NativePackage]


def _releases(compiler: str) -> dict[tuple[int, ...], str]:
    names = (file.stem.partition("-")[2] for file in (FLAKE / "nix" / _LOCKS).glob(f"{compiler}-*.lock"))
    return {tuple(map(int, name.split("."))): name for name in names}


def _packages(compiler: str, release: str) -> dict[str, NativePackage]:
    return by_name(msgspec.convert(pinned(f"{_LOCKS}/{compiler}-{release}.lock")["packages"], list[NativePackage]))


def nearest_nvcc(cuda: str) -> str | None:
    """As for source builds: within the major version, and the older of two."""
    major, minor = map(int, cuda.split("."))
    fitting = {numbers[1]: name for numbers, name in _releases("nvcc").items() if numbers[0] == major}
    return fitting[min(fitting, key=lambda each: (abs(each - minor), each))] if fitting else None


def compiler_for(
    project: Project, cuda: str | None, wheels: Collection[str], native: Mapping[str, NativePackage]
) -> Compiler:
    rules, asked = table("cuda-compiler"), project.settings.cuda_compiler
    has_own = _NVCC_WHEEL in wheels or _NATIVE_NVCC in native
    is_wanted = has_own or any(name in wheels for name in rules["compileAtRunTime"]) if asked is None else asked
    release = nearest_nvcc(cuda) if cuda and is_wanted else None
    if release is None:
        if asked:
            lacking = f"rayflake has no nvcc for CUDA {cuda}" if cuda else "the image has no CUDA"
            raise UserError(
                f"{project.file} sets `cuda-compiler`, and {lacking}. Lock a torch for CUDA 12 or 13, or take that out."
            )
        return Compiler({}, {})
    packages = {name: package for name, package in _packages("nvcc", release).items() if name not in native}
    if has_own:
        return Compiler({name: package for name, package in packages.items() if name == STUBS}, {})
    newest = rules["newestGcc"][release]
    if int(native["gcc"].version.partition(".")[0]) <= newest:
        return Compiler(packages, {})
    older = _releases("gcc")
    gcc = _packages("gcc", older[max(numbers for numbers in older if numbers[0] <= newest)])
    tied = {name for name, each in native.items() if name not in gcc and gcc.keys() & each.depends}
    for name in sorted(tied | (named_in(project.settings.native_packages) & {"gcc"})):
        raise UserError(
            f"{project.file}: the image gets nvcc {release}, which needs gcc {newest} or older, and {name} is locked "
            f'for gcc {native["gcc"].version}. Add "gcc {newest}.*" and "gxx {newest}.*" to `native-packages` and run '
            "`rayflake lock`, or set cuda-compiler = false."
        )
    return Compiler(packages, gcc)
