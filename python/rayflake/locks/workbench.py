"""The `workbench` setting's packages, which are resolved around the project's pins."""

import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from packaging.requirements import Requirement
from packaging.version import InvalidVersion, Version

from rayflake.locks.record import Workbench
from rayflake.locks.selection import Selection
from rayflake.locks.stock import stock_native, stock_tools
from rayflake.model.package import PUBLIC, NativePackage
from rayflake.model.target import Target
from rayflake_core.names import normalize_name

if TYPE_CHECKING:
    from rayflake.locks.additions import Resolver

Versions = dict[str, str | None]

# TensorBoard has no login, so it stays on loopback and is reached through JupyterLab's proxy.
# Without ipywidgets, each import of Ray in a notebook asks for them.
_WANTED = ("ipywidgets>=8", "jupyterlab>=4", "jupyter-server-proxy>=4.2", "tensorboard")


def held_versions(native: Iterable[NativePackage], selection: Selection, target: Target) -> Versions:
    """Of the Python packages that the project has: those of its lock, and those among its own native packages."""
    base = stock_native(target.python, target.glibc)
    added: Versions = {
        normalize_name(each.name): each.version for each in native if each.name not in base and "python" in each.depends
    }
    return added | {name: each.version for name, each in selection.by_name().items()}


def is_current(recorded: Workbench, held: Versions, target: Target) -> bool:
    shared = {**recorded.shared, **{each.name: each.version for each in recorded.packages if each.name in held}}
    return recorded.target == (target.python, target.glibc) and shared.items() <= held.items()


def _pins(versions: Versions) -> Iterator[str]:
    for name, version in versions.items():
        # conda allows versions that no wheel can have.
        with suppress(InvalidVersion):
            yield f"{name}=={Version(version or '').public}"


def lock_workbench(
    resolver: "Resolver",
    old: Workbench | None,
    held: Versions,
    selection: Selection,
    target: Target,
    moving: Collection[str],
) -> Workbench:
    if old and not moving and is_current(old, held, target):
        return old
    print("Resolving the workbench", file=sys.stderr)
    locked = selection.by_name()
    tools = {name: each.version for name, each in stock_tools(target, locked).items()}
    # The resolver has its own rule for a package from a source of the project's.
    plain = {name: held[name] for name in held if name not in locked or locked[name].origin == PUBLIC}
    resolved = resolver.resolve(
        [Requirement(text) for text in _WANTED],
        locked,
        target,
        pinned=[package for package in (old.packages if old else ()) if package.name not in moving],
        limits=list(_pins(tools | plain)),
        options=["--only-binary=:all:", *(f"--no-binary={name}" for name, each in locked.items() if each.is_source)],
        failure="JupyterLab and TensorBoard do not fit the project's pins. Move the pin that is named below with "
        "`rayflake lock --update NAME`, or take `workbench` out of the settings.",
    )
    return Workbench(
        (target.python, target.glibc),
        {each.name: held[each.name] for each in resolved if each.name in held},
        tuple(each for each in resolved if each.name not in held),
    )
