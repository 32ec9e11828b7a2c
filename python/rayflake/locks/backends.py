"""Locking what each source package is built with."""

import sys
from collections.abc import Mapping, Sequence

from rayflake.locks.additions import Resolver
from rayflake.locks.build_requirements import declared_in, parse_requirement
from rayflake.locks.build_tools import BuildTools, backend_key
from rayflake.locks.downloads import Downloads
from rayflake.locks.record import Backends
from rayflake.model.package import Package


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


def lock_backends(
    tools: BuildTools, old: Mapping[str, Backends], resolver: Resolver, downloads: Downloads
) -> dict[str, Backends]:
    """`tools` are those that need no record. What `old` has is kept where it still serves."""
    locked = {}
    for package in tools.selection.to_build:
        key, digest = backend_key(package), tools.asked_digest(package)
        if (before := old.get(key)) and before.asked == digest:
            locked[key] = before
            continue
        asked = declared_in(package.name, downloads.file_of(package), package.subdirectory)
        asked += tools.added_by_settings(package)
        pinned = (before.packages if before else None) or ()
        resolved = None if tools.meet(package, asked) else _resolve(package, asked, tools, resolver, pinned)
        locked[key] = Backends(digest, resolved)
    return locked
