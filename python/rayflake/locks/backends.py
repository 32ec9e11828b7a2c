"""Locking what each source package is built with."""

import sys
from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec.structs import replace

from rayflake.locks.additions import Resolver
from rayflake.locks.build_requirements import declared_in, parse_requirement
from rayflake.locks.build_tools import BuildTools, backend_key
from rayflake.locks.crates import RUST, compiles_rust, crates_in
from rayflake.locks.downloads import Downloads
from rayflake.locks.record import Backends
from rayflake.model.package import Package, by_name
from rayflake_core.names import normalize_name

# What each backend asks for only as it runs, where it finds no such program. Locking runs no package's code.
_PROGRAMS = {
    "cmeel": ("cmake",),
    "meson-python": ("ninja", "patchelf"),
    "py-build-cmake": ("cmake", "ninja"),
    "scikit-build": ("cmake", "ninja"),
    "scikit-build-core": ("cmake", "ninja"),
}


def _programs_for(backends: Iterable[str], at_hand: Collection[str]) -> list[str]:
    return sorted({program for name in backends for program in _PROGRAMS.get(normalize_name(name), ())} - {*at_hand})


def _lacks_programs(recorded: Backends, native: Collection[str]) -> bool:
    names = [package.name for package in recorded.packages or ()]
    return bool(_programs_for(names, [*native, *names]))


def _resolve(
    package: Package, asked: list[str], tools: BuildTools, resolver: Resolver, pinned: Sequence[Package]
) -> tuple[Package, ...]:
    name = package.name
    print(f"Resolving what builds {name}", file=sys.stderr)
    # The image's own versions are the first choice: an extension must fit the torch that loads it.
    return resolver.resolve(
        [parse_requirement(name, text) for text in asked],
        {other: each for other, each in tools.selection.by_name().items() if other != name},
        tools.target,
        pinned=pinned,
        limits=[each for each in tools.project.workspace.uv.build_constraint_dependencies if isinstance(each, str)],
        failure=f"uv could not resolve what {name} is built with: {', '.join(asked)}.",
    )


def _with_crates(
    package: Package, backends: Backends, tools: BuildTools, downloads: Downloads, native: Collection[str]
) -> Backends:
    names = by_name([*(backends.packages or ()), *tools.of(package)])
    if package.path is not None or backends.crates is not None or not (RUST in native or compiles_rust(names)):
        return backends
    return replace(backends, crates=crates_in(package.name, downloads.file_of(package)))


def lock_backends(
    tools: BuildTools, old: Mapping[str, Backends], resolver: Resolver, downloads: Downloads, native: Collection[str]
) -> dict[str, Backends]:
    """`tools` are those that need no record. What `old` has is kept where it still serves."""
    locked = {}
    for package in tools.selection.to_build:
        key, digest = backend_key(package), tools.asked_digest(package)
        if (before := old.get(key)) and before.asked == digest and not _lacks_programs(before, native):
            locked[key] = before
            continue
        asked = declared_in(package.name, downloads.file_of(package), package.subdirectory)
        asked += tools.added_by_settings(package)
        asked += _programs_for({parse_requirement(package.name, text).name for text in asked}, native)
        pinned = (before.packages if before else None) or ()
        resolved = None if tools.meet(package, asked) else _resolve(package, asked, tools, resolver, pinned)
        locked[key] = Backends(digest, resolved)
    return {
        backend_key(package): _with_crates(package, locked[backend_key(package)], tools, downloads, native)
        for package in tools.selection.to_build
    }
