"""Unpacks conda packages into a folder, as they are in the image."""

import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from msgspec import Struct

from rayflake_make.conda.unpack import Conda, conda_entries
from rayflake_make.spill import Spill, write_tree


class Downloaded(Conda, frozen=True, kw_only=True):
    archive: Path


class Spec(Struct):
    packages: list[Downloaded]


def link_packages(
    packages: Iterable[Downloaded], folder: Path, prefix: str, is_unused: Callable[[str], bool] = lambda _: False
) -> None:
    for package in packages:
        with Spill(Path(tempfile.gettempdir())) as spill:
            write_tree(conda_entries(package, package.archive, prefix, spill, is_unused), folder)


def build(spec: Spec, out: Path) -> None:
    link_packages(spec.packages, out, "/usr")
