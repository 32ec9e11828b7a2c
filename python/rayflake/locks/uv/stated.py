"""Holding uv.lock against the dependencies that stand in files, for where uv can't judge it offline.

uv gives up at the first package that computes its dependencies, and then says nothing of the others.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace
from packaging.requirements import InvalidRequirement, Requirement

from rayflake.locks.own_layout import backend_of
from rayflake.locks.pylock import is_unmet
from rayflake.model.package import FromFolder, Package
from rayflake.model.project import PYPROJECT, Project
from rayflake.model.reading import Table, read_text, toml_if_there
from rayflake.model.target import Target
from rayflake_core.names import normalize_name


def files_of_dependencies(folder: Path) -> list[Path]:
    """Those that a package has setuptools read."""
    pyproject = toml_if_there(folder / PYPROJECT)
    is_dynamic = "dependencies" in pyproject.get("project", {}).get("dynamic", [])
    if not (is_dynamic and backend_of(pyproject).startswith("setuptools")):
        return []
    table = pyproject.get("tool", {}).get("setuptools", {}).get("dynamic", {}).get("dependencies")
    names = table.get("file", []) if isinstance(table, dict) else []
    return [folder / str(name) for name in (names if isinstance(names, list) else [names])]


def _of_package(folder: Path) -> Iterator[object]:
    yield from toml_if_there(folder / PYPROJECT).get("project", {}).get("dependencies", [])
    for file in filter(Path.is_file, files_of_dependencies(folder)):
        yield from (re.split(r"(^|\s)#", line)[0] for line in read_text(file).splitlines())


def _of_project(project: Project) -> Iterator[object]:
    def chosen(lists: Table, names: Sequence[str]) -> Iterator[object]:
        return (line for name in lists if normalize_name(name) in map(normalize_name, names) for line in lists[name])

    groups, extras = project.settings.groups, project.pyproject.get("project", {}).get("optional-dependencies", {})
    yield from _of_package(project.folder) if groups is None or "main" in groups else ()
    yield from chosen(extras, project.settings.extras)
    yield from chosen(project.pyproject.get("dependency-groups", {}), groups or ())


def _requirements(lines: Iterable[object]) -> Iterator[Requirement]:
    for line in lines:
        # As for an empty line, or a group that includes another.
        with suppress(InvalidRequirement):
            yield Requirement(str(line))


def first_unmet(
    project: Project, entries: Sequence[Table], packages: Sequence[Package], target: Target
) -> tuple[str, Requirement] | None:
    """A package's name, and what it asks for in vain. `entries` are the whole lock's."""
    settings = project.workspace.uv_table
    if settings.keys() & {"override-dependencies", "exclude-dependencies"}:
        return None
    # uv holds only an index's package to a version, and leaves a virtual one out of what it exports.
    elsewhere = {each["name"] for each in entries if "registry" not in each["source"]}
    virtual = {each["name"] for each in entries if "virtual" in each["source"]}
    locked = {each.name: replace(each, version=None) if each.name in elsewhere else each for each in packages}
    asked = {
        each.name: _of_package(project.folder / each.origin.path)
        for each in packages
        if isinstance(each.origin, FromFolder)
    }
    asked[project.description.name] = _of_project(project)
    overruled = {normalize_name(each.get("name", "")) for each in settings.get("dependency-metadata", [])}
    for name in sorted(asked.keys() - overruled):
        for wanted in _requirements(asked[name]):
            if normalize_name(wanted.name) not in virtual | asked.keys() and is_unmet(wanted, locked, target):
                return name, wanted
    return None
