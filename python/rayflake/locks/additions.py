"""Resolving packages that go beside a project's locked ones, from the project's own indexes."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement

from rayflake.locks.access import add_access
from rayflake.locks.names import POETRY
from rayflake.locks.pip.indexes import pips_indexes
from rayflake.locks.pip.lock import RequirementsLock
from rayflake.locks.pip.resolve import sources_for
from rayflake.locks.selection import Lock
from rayflake.locks.uv.compile import Sources, compile_requirements
from rayflake.model.package import PUBLIC, FromGit, FromIndex, FromUrl, Package, by_name
from rayflake.model.project import Project
from rayflake.model.reading import Table
from rayflake.model.target import Target
from rayflake_core.errors import UserError
from rayflake_core.names import normalize_name


def _as_pin(project: Project, package: Package) -> str:
    name, origin = package.name, package.origin
    if isinstance(origin, FromIndex):
        return f"{name}=={package.version}"
    below = "" if package.subdirectory == "." else f"#subdirectory={package.subdirectory}"
    if isinstance(origin, FromGit):
        return f"{name} @ git+{origin.url}@{origin.commit}{below}"
    address = origin.url if isinstance(origin, FromUrl) else (project.folder / origin.path).resolve().as_uri()
    return f"{name} @ {address}{below}"


class Resolver:
    def __init__(self, project: Project, lock: Lock, with_hash: Callable[[Package], Package]) -> None:
        self._project, self._lock, self._with_hash = project, lock, with_hash

    def _poetrys_sources(self, needed: list[Package]) -> Sources:
        project = self._project
        used = {(each.origin.index or "").rstrip("/") for each in needed if isinstance(each.origin, FromIndex)}
        asked: list[Table] = [
            {"kind": "index", "index": each["url"]}
            for each in project.tool("poetry").get("source", [])
            if "url" in each and (each.get("priority") != "explicit" or each["url"].rstrip("/") in used)
        ]
        add_access(project, POETRY, asked)
        logins = {
            f"UV_INDEX_SOURCE{number}_{key.upper()}": index["access"][key] or ""
            for number, index in enumerate(asked)
            for key in ("username", "password")
        }
        options = [f"--index=source{number}={index['index']}" for number, index in enumerate(asked)]
        return Sources(pips_indexes(project), options, logins)

    def _sources(self, names: set[str], locked: dict[str, Package]) -> Sources:
        """The project's own indexes, so that no in-house name is asked of the public one."""
        project, workspace = self._project, self._project.workspace
        if isinstance(self._lock, RequirementsLock):
            return sources_for(project, self._lock)
        if self._lock.name == POETRY:
            return self._poetrys_sources([locked[name] for name in names & locked.keys()])
        named = {source["index"] for name in names for source in workspace.sources_of(name) if "index" in source}
        options = [f"--index={each['name']}={each['url']}" for each in workspace.uv.index if each.get("name") in named]
        return Sources(pips_indexes(project), options)

    def _redirections(self, names: set[str]) -> list[str]:
        """A build requirement that [tool.uv.sources] takes from elsewhere, and that the image itself doesn't hold."""
        pins = []
        sources = {name: each for name in sorted(names) for each in self._project.workspace.sources_of(name)[:1]}
        for name, source in sources.items():
            if "path" in source:
                pins.append(f"{name} @ {(self._project.folder / source['path']).resolve().as_uri()}")
            elif "url" in source:
                pins.append(f"{name} @ {source['url']}")
            elif "index" not in source:
                raise UserError(
                    f"{self._project.file}: {name} is needed too, and only uv can follow its source. "
                    "Add it to the project's dependencies too, and run `rayflake lock`."
                )
        return pins

    def resolve(
        self,
        asked: list[Requirement],
        locked: dict[str, Package],
        target: Target,
        *,
        pinned: Sequence[Package],
        limits: Sequence[str],
        failure: str,
        options: Sequence[str] = (),
    ) -> tuple[Package, ...]:
        """The versions in `locked` are the first choice, and those in `pinned` the second."""
        project, names = self._project, {normalize_name(each.name) for each in asked}
        sources = self._sources(names, locked)
        # What the image takes from a source of the project's own comes from there for these too.
        constraints = [_as_pin(project, each) for each in locked.values() if each.origin != PUBLIC]
        # An index's address may hold a password, and anyone can read a command line.
        lines = [each for each in sources.own if not each.startswith("--index=")]
        if named := [each.removeprefix("--index=") for each in sources.own if each not in lines]:
            sources = replace(sources, logins={**sources.logins, "UV_INDEX": " ".join(named)})
        with tempfile.TemporaryDirectory() as scratch:
            wanted, constrained = Path(scratch, "wanted.in"), Path(scratch, "constraints.txt")
            wanted.write_text("\n".join([*lines, *map(str, asked), *self._redirections(names - locked.keys())]))
            constrained.write_text("\n".join([*constraints, *limits]))
            document = compile_requirements(
                project,
                wanted,
                target,
                sources,
                options=[*options, f"--constraints={constrained}"],
                pinned=list((by_name(pinned) | locked).values()),
                failure=failure,
            )

        def finished(package: Package) -> Package:
            held = locked.get(package.name)
            return held if held and held.file and held.version == package.version else self._with_hash(package)

        return tuple(map(finished, sources.packages_in(document, target)))
