"""Resolving packages that go beside a project's locked ones, from the project's own indexes."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement

from rayflake.image.access import add_access
from rayflake.project.locks.choose import POETRY, REQUIREMENTS, kind_of
from rayflake.project.locks.package import Package, by_name, is_source
from rayflake.project.locks.requirements_file import read_requirements
from rayflake.project.locks.uv import workspace_root
from rayflake.project.locks.uv_compile import compile_requirements, from_pips_index, pips_indexes
from rayflake.project.locks.uv_sources import sources_of
from rayflake.project.locks.uv_tool import settings_in
from rayflake.project.settings import Project, Table
from rayflake.project.target import Target
from rayflake_core.errors import UserError
from rayflake_core.names import normalize_name


def _as_pin(project: Project, package: Package) -> str:
    name, origin = package["name"], package["origin"]
    if origin["kind"] == "index":
        return f"{name}=={package['version']}"
    below = "" if package["subdirectory"] == "." else f"#subdirectory={package['subdirectory']}"
    if origin["kind"] == "git":
        return f"{name} @ git+{origin['url']}@{origin['commit']}{below}"
    return f"{name} @ {origin.get('url') or (project.folder / origin['path']).resolve().as_uri()}{below}"


class Resolver:
    def __init__(self, project: Project, lock: str, hash_of: Callable[[Package], str]) -> None:
        self._project, self._lock, self._hash_of = project, lock, hash_of

    def _indexes(self, names: set[str], locked: dict[str, Package]) -> tuple[list[str], dict[str, str]]:
        """The project's own indexes, as options and variables, so that no in-house name is asked of the public one."""
        project, variables = self._project, pips_indexes(self._project)
        if kind_of(self._lock) == REQUIREMENTS:
            return read_requirements(project.folder / self._lock, project.folder).index_options, variables
        if self._lock != POETRY:
            named = {source.get("index") for name in names for source in sources_of(project).get(name, [])}
            indexes = settings_in(workspace_root(project)).get("index", [])
            return [
                f"--index={each['name']}={each['url']}" for each in indexes if each.get("name") in named - {None}
            ], variables
        used = {locked[name]["origin"].get("index", "").rstrip("/") for name in names & locked.keys()}
        sources = [each for each in project.tool("poetry").get("source", []) if "url" in each]
        asked: list[Table] = [
            {"kind": "index", "index": each["url"]}
            for each in sources
            if each.get("priority") != "explicit" or each["url"].rstrip("/") in used
        ]
        add_access(project, self._lock, asked)
        for number, index in enumerate(asked):
            for key in ("username", "password"):
                variables[f"UV_INDEX_SOURCE{number}_{key.upper()}"] = index["access"][key] or ""
        return [f"--index=source{number}={index['index']}" for number, index in enumerate(asked)], variables

    def _redirections(self, names: set[str]) -> list[str]:
        """A build requirement that [tool.uv.sources] takes from elsewhere, and that the image itself doesn't hold."""
        pins = []
        for name, (source, *_) in ((name, each) for name, each in sources_of(self._project).items() if name in names):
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
        pinned: list[Package],
        limits: Sequence[str],
        failure: str,
        options: Sequence[str] = (),
    ) -> list[Package]:
        """The versions in `locked` are the first choice, and those in `pinned` the second."""
        project, names = self._project, {normalize_name(each.name) for each in asked}
        indexes, variables = self._indexes(names, locked)
        # What the image takes from a source of the project's own comes from there for these too.
        constraints = [_as_pin(project, each) for each in locked.values() if each["origin"] != {"kind": "index"}]
        with tempfile.TemporaryDirectory() as scratch:
            wanted, constrained = Path(scratch, "wanted.in"), Path(scratch, "constraints.txt")
            wanted.write_text("\n".join([*map(str, asked), *self._redirections(names - locked.keys())]))
            constrained.write_text("\n".join([*constraints, *limits]))
            document = compile_requirements(
                project,
                wanted,
                target,
                options=[*indexes, *options, f"--constraints={constrained}"],
                variables=variables,
                pinned=list((by_name(pinned) | locked).values()),
                failure=failure,
            )
        is_mirrored = not indexes and any(key.endswith("INDEX_URL") for key in variables)
        return [self._finished(each, locked, is_mirrored) for each in document.select(target)]

    def _finished(self, package: Package, locked: dict[str, Package], is_mirrored: bool) -> Package:
        own: dict[str, Any] = locked.get(package["name"], {})
        if own.get("file") and own["version"] == package["version"]:
            return own
        package = {key: value for key, value in package.items() if key != "editable"}
        if is_mirrored:
            package = from_pips_index(package)
        if package["file"] and not package["sha256"]:
            package["sha256"] = self._hash_of(package)
        return package | {"build": {"backends": None} if is_source(package) else None}
