"""Lays NVIDIA's wheels out as one CUDA toolkit, made of links."""

from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from rayflake_core.trees import files_under, make_room
from rayflake_make.cuda_layout import toolkit_layout


class Spec(Struct):
    wheels: list[str]
    prefix: str


def toolkit_files(wheels: Iterable[str]) -> dict[str, str]:
    """Maps each path in the toolkit to its file's path below the prefix that the wheels are installed in."""
    return toolkit_layout(str(file.relative_to(wheel)) for wheel in map(Path, wheels) for file in files_under(wheel))


def write_view(files: dict[str, str], prefix: str, view: Path) -> None:
    for name, installed in files.items():
        make_room(view / name).symlink_to(f"{prefix}/{installed}")
    make_room(view / "lib").symlink_to("lib64")


def build(spec: Spec, out: Path) -> None:
    write_view(toolkit_files(spec.wheels), spec.prefix, out)
