"""The pins that rayflake ships: the native packages for each target, and the wheels that it brings to any project."""

import json
from collections.abc import Collection
from functools import cache

from rayflake.flake import FLAKE, shared_data
from rayflake.project.locks.package import Package, by_name
from rayflake.project.locks.poetry import PoetryLock
from rayflake.project.locks.record import FILE_NAME, Record
from rayflake.project.settings import Project, pyproject_in
from rayflake.project.target import Target


@cache
def stock_native(python: str, glibc: str) -> dict[str, Package]:
    packages = by_name(json.loads((FLAKE / FILE_NAME).read_bytes())["packages"])
    changes = shared_data("locks/stock-native.json")
    for change in (changes["python"][python], changes["glibc"][glibc]):
        packages = {name: each for name, each in packages.items() if name not in change["drop"]} | by_name(
            change["add"]
        )
    return dict(sorted(packages.items()))


@cache
def _stock_lock() -> PoetryLock:
    folder = FLAKE / "nix/python/stock"
    return PoetryLock(Project(folder, pyproject_in(folder)), Record())


@cache
def stock_wheels(target: Target, group: str) -> dict[str, Package]:
    """A group of nix/python/stock/pyproject.toml."""
    return _stock_lock().wheels_of(group, target)


def stock_tools(target: Target, locked: Collection[str]) -> dict[str, Package]:
    """pip, uv and, beside Ray, virtualenv: those of them that are not locked."""
    tools = stock_wheels(target, "main") | (stock_wheels(target, "ray") if "ray" in locked else {})
    return {name: package for name, package in sorted(tools.items()) if name not in locked}
