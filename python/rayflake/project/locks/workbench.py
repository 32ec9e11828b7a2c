"""The `workbench` setting's packages, which are resolved around the project's pins. nix/plan.nix has the same rule."""

import sys
from collections.abc import Collection, Iterator
from contextlib import suppress

from packaging.requirements import Requirement
from packaging.version import InvalidVersion, Version

from rayflake.project.locks.additions import Resolver
from rayflake.project.locks.package import Package, Selection, is_source
from rayflake.project.locks.record import FILE_NAME, Record
from rayflake.project.locks.stock import stock_native, stock_tools
from rayflake.project.settings import Project, Table
from rayflake.project.target import Target
from rayflake_core.errors import UserError
from rayflake_core.names import normalize_name

LAYER = "workbench"
# TensorBoard has no login, so it stays on loopback and is reached through JupyterLab's proxy.
# Without ipywidgets, each import of Ray in a notebook asks for them.
_WANTED = ("ipywidgets>=8", "jupyterlab>=4", "jupyter-server-proxy>=4.2", "tensorboard")


def held_versions(record: Record, selection: Selection, target: Target) -> dict[str, str | None]:
    """Of the Python packages that the project has: those of its lock, and those among its own native packages."""
    base = stock_native(target.python, target.glibc)
    added = (each for each in record.packages if each["name"] not in base and "python" in each["depends"])
    return {normalize_name(each["name"]): each["version"] for each in [*added, *selection.packages, *selection.own]}


def _is_current(recorded: Table | None, held: dict[str, str | None], target: Target) -> bool:
    if recorded is None or recorded["target"] != [target.python, target.glibc]:
        return False
    taken_over = {each["name"]: each["version"] for each in recorded["packages"] if each["name"] in held}
    return all(name in held and held[name] == version for name, version in (recorded["shared"] | taken_over).items())


def workbench_packages(project: Project, record: Record, selection: Selection, target: Target) -> list[Package]:
    """Those that the project lacks."""
    if not project.settings["workbench"]:
        return []
    held = held_versions(record, selection, target)
    if not _is_current(record.workbench, held, target):
        raise UserError(
            f"{project.folder / FILE_NAME} is stale or missing: `workbench` is new, or a package that it shares with "
            "the project has moved. Run `rayflake lock` in the project's folder."
        )
    return [package for package in record.workbench_packages if package["name"] not in held]


def _pins(versions: dict[str, str | None]) -> Iterator[str]:
    for name, version in versions.items():
        # conda allows versions that no wheel can have.
        with suppress(InvalidVersion):
            yield f"{name}=={Version(version or '').public}"


def lock_workbench(
    resolver: Resolver, record: Record, old: Table | None, selection: Selection, target: Target, moving: Collection[str]
) -> Table:
    """`record` has the new native packages, and `old` is the last result."""
    locked, held = selection.by_name(), held_versions(record, selection, target)
    if old and not moving and _is_current(old, held, target):
        return old
    print("Resolving the workbench", file=sys.stderr)
    tools = {name: each["version"] for name, each in stock_tools(target, locked).items()}
    # The resolver has its own rule for a package from a source of the project's.
    plain = {name: held[name] for name in held if name not in locked or locked[name]["origin"] == {"kind": "index"}}
    resolved = resolver.resolve(
        [Requirement(text) for text in _WANTED],
        locked,
        target,
        pinned=[package for package in (old or {}).get("packages", []) if package["name"] not in moving],
        limits=list(_pins(tools | plain)),
        options=[
            "--only-binary=:all:",
            *(f"--no-binary={name}" for name, each in locked.items() if "file" not in each or is_source(each)),
        ],
        failure="JupyterLab and TensorBoard do not fit the project's pins. Move the pin that is named below with "
        "`rayflake lock --update NAME`, or take `workbench` out of the settings.",
    )
    return {
        "target": [target.python, target.glibc],
        "shared": {each["name"]: held[each["name"]] for each in resolved if each["name"] in held},
        "packages": [each for each in resolved if each["name"] not in held],
    }
