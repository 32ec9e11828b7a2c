"""Writes what follows from rayflake's own locks, after a pin or the planner has changed.

`python -m rayflake.plan.renew_stock` writes plans/. With `--native` it first solves the other Pythons and glibcs.
"""

import json
import re
import sys
from pathlib import Path

import msgspec

from rayflake.data import DATA
from rayflake.flake import FLAKE
from rayflake.locks.native.solve import solve
from rayflake.locks.pip.internals import PUBLIC_HOSTS
from rayflake.locks.record import FILE_NAME, read
from rayflake.model.package import NativePackage, by_name
from rayflake.model.project import load_project, project_from
from rayflake.model.reading import Table
from rayflake.model.target import GLIBCS, PYTHONS
from rayflake.plan.planner import make_plan
from rayflake.plan.recipe.image import recipes_for_nix


def without_index_host(lock: bytes) -> bytes:
    """Our locks serve behind any mirror, and name no index. A package's own description may."""
    host = PUBLIC_HOSTS[0].encode()
    return re.sub(rb"(?m)^description = .*", lambda line: line[0].replace(host, b"the index"), lock)


def _changes_for(python: str, glibc: str, stock: tuple[NativePackage, ...]) -> Table:
    solved = solve(project_from(FLAKE, {}), f"{python}.*", glibc, stock, update=())
    return {
        "drop": sorted(by_name(stock).keys() - by_name(solved).keys()),
        "add": msgspec.to_builtins([package for package in solved if package not in stock]),
    }


def _renew_native() -> None:
    stock = read(FLAKE / FILE_NAME).packages
    changes = {
        "python": {python: _changes_for(python, GLIBCS[0], stock) for python in sorted(PYTHONS)},
        "glibc": {glibc: _changes_for(PYTHONS[0], glibc, stock) for glibc in GLIBCS},
    }
    (DATA / "stock-native.json").write_text(json.dumps(changes, indent=2) + "\n")


def _rendered(table: Table) -> str:
    """A package a line, so that a moved pin is one line of a diff."""

    def entry(key: str, value: object) -> str:
        if isinstance(value, tuple) and value:
            return f'  "{key}": [\n' + ",\n".join(f"    {json.dumps(item)}" for item in value) + "\n  ]"
        return f'  "{key}": {json.dumps(value)}'

    return "{\n" + ",\n".join(entry(*item) for item in table.items()) + "\n}\n"


def stock_plans(checkout: Path) -> dict[str, str]:
    """The files of plans/, by name."""
    groups = {
        group: make_plan(load_project(checkout, {"groups": [group]})).packages for group in ("main", "test", "dev")
    }
    tools = make_plan(load_project(checkout / "nix/tools"))
    plans = {
        "image.json": (image := make_plan(load_project(checkout))),
        "recipes.json": recipes_for_nix(image),
        "groups.json": groups,
        "tools.json": {"native": tools.native},
    }
    return {name: _rendered(msgspec.to_builtins(plan)) for name, plan in plans.items()}


if __name__ == "__main__":
    if "--native" in sys.argv:
        _renew_native()
    for lock in FLAKE.glob("**/poetry.lock"):
        lock.write_bytes(without_index_host(lock.read_bytes()))
    for name, text in stock_plans(FLAKE).items():
        (FLAKE / "plans" / name).write_text(text)
