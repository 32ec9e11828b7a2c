"""The `workbench` setting's packages, which are resolved around the project's pins. nix/plan.nix has the same rule."""

import sys
from collections.abc import Collection

from packaging.requirements import Requirement
from packaging.version import Version

from rayflake.errors import UserError
from rayflake.project.locks.additions import Resolver
from rayflake.project.locks.package import Package, Selection, is_source
from rayflake.project.locks.record import FILE_NAME, Record
from rayflake.project.locks.stock import stock_tools
from rayflake.project.settings import Project, Table
from rayflake.project.target import Target

LAYER = "workbench"
# TensorBoard has no login, so it stays on loopback and is reached through JupyterLab's proxy.
# Without ipywidgets, each import of Ray in a notebook asks for them.
_WANTED = ("ipywidgets>=8", "jupyterlab>=4", "jupyter-server-proxy>=4.2", "tensorboard")


def _is_current(recorded: Table | None, locked: dict[str, Package], target: Target) -> bool:
    if recorded is None or recorded["target"] != [target.python, target.glibc]:
        return False
    taken_over = {each["name"]: each["version"] for each in recorded["packages"] if each["name"] in locked}
    shared = recorded["shared"] | taken_over
    return all(name in locked and locked[name]["version"] == version for name, version in shared.items())


def workbench_packages(project: Project, record: Record, locked: dict[str, Package], target: Target) -> list[Package]:
    """Those that the project's lock lacks."""
    if not project.settings["workbench"]:
        return []
    if not (record.workbench and _is_current(record.workbench, locked, target)):
        raise UserError(
            f"{project.folder / FILE_NAME} is stale or missing: `workbench` is new, or a package that it shares with "
            "the project has moved. Run `rayflake lock` in the project's folder."
        )
    return [package for package in record.workbench["packages"] if package["name"] not in locked]


def lock_workbench(
    resolver: Resolver, old: Table | None, selection: Selection, target: Target, moving: Collection[str]
) -> Table:
    locked = selection.by_name()
    if old and not moving and _is_current(old, locked, target):
        return old
    print("Resolving the workbench", file=sys.stderr)
    fixed = stock_tools(target, locked) | locked
    from_index = [each for each in fixed.values() if each["origin"] == {"kind": "index"}]
    resolved = resolver.resolve(
        [Requirement(text) for text in _WANTED],
        locked,
        target,
        pinned=[package for package in (old or {}).get("packages", []) if package["name"] not in moving],
        limits=[f"{each['name']}=={Version(each['version']).public}" for each in from_index],
        options=[
            "--only-binary=:all:",
            *(f"--no-binary={name}" for name, each in locked.items() if "file" not in each or is_source(each)),
        ],
        failure="JupyterLab and TensorBoard do not fit the project's pins. Move the pin that is named below with "
        "`rayflake lock --update NAME`, or take `workbench` out of the settings.",
    )
    return {
        "target": [target.python, target.glibc],
        "shared": {each["name"]: locked[each["name"]]["version"] for each in resolved if each["name"] in locked},
        "packages": [each for each in resolved if each["name"] not in locked],
    }
