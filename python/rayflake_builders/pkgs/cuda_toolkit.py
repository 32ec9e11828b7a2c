"""Joins NVIDIA's wheels, conda-forge's nvcc and a gcc that it accepts into one toolkit for builds."""

from pathlib import Path

from msgspec import Struct

from rayflake_builders.pkgs.cuda_view import toolkit_files, write_view
from rayflake_core.cpu import CPU
from rayflake_core.trees import files_under, make_room
from rayflake_make.cuda_layout import CONDA_PLACES

_DRIVERS = ["cc", "c++", "cpp", "gcc", "g++"]


class Spec(Struct):
    wheels: list[str]
    prefix: str
    nvcc: str | None
    gcc: str | None


def _link_nvcc(prefix: Path, toolkit: Path) -> None:
    """Its headers replace the wheels', since they must be of its own release."""
    for folder, place in CONDA_PLACES.items():
        for file in files_under(prefix / folder):
            # conda's libcudart.so leads nowhere: that library is the project's.
            if file.exists():
                make_room(toolkit / place / file.relative_to(prefix / folder)).symlink_to(file)


def _link_gcc(prefix: Path, toolkit: Path) -> None:
    for driver in _DRIVERS:
        for name in (driver, f"{CPU.conda_triplet}-{driver}"):
            make_room(toolkit / "bin" / name).symlink_to(prefix / "bin" / name)


def build(spec: Spec, out: Path) -> None:
    write_view(toolkit_files(spec.wheels), spec.prefix, out)
    if spec.nvcc:
        _link_nvcc(Path(spec.nvcc), out)
    if spec.gcc:
        _link_gcc(Path(spec.gcc), out)
