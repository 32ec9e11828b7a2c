"""The pins that rayflake ships: the native packages for each target, and the wheels that it brings to any project."""

from collections.abc import Collection
from functools import cache

import msgspec

from rayflake.data import DATA, table
from rayflake.flake import FLAKE
from rayflake.locks.poetry.lock import PoetryLock
from rayflake.locks.record import FILE_NAME, read
from rayflake.model.package import NativePackage, Package, by_name
from rayflake.model.project import load_project
from rayflake.model.target import Target


@cache
def stock_native(python: str, glibc: str) -> dict[str, NativePackage]:
    packages, changes = by_name(read(FLAKE / FILE_NAME).packages), table("stock-native")
    for change in (changes["python"][python], changes["glibc"][glibc]):
        kept = {name: each for name, each in packages.items() if name not in change["drop"]}
        packages = kept | by_name(msgspec.convert(change["add"], list[NativePackage]))
    return dict(sorted(packages.items()))


@cache
def _stock_lock() -> PoetryLock:
    return PoetryLock(load_project(DATA / "stock-wheels"))


@cache
def stock_wheels(target: Target, group: str) -> dict[str, Package]:
    """A group of data/stock-wheels/pyproject.toml."""
    return by_name(_stock_lock().wheels_of(group, target))


def stock_tools(target: Target, locked: Collection[str]) -> dict[str, Package]:
    """pip, uv and, beside Ray, virtualenv: those of them that are not locked."""
    tools = stock_wheels(target, "main") | (stock_wheels(target, "ray") if "ray" in locked else {})
    return {name: package for name, package in sorted(tools.items()) if name not in locked}
