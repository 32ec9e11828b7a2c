"""Reading poetry.lock: what `poetry install --only GROUPS --extras EXTRAS` would install."""

import hashlib
import json
import re
from collections.abc import Iterable
from functools import cache, cached_property
from itertools import combinations
from pathlib import Path

from packaging.markers import InvalidMarker, Marker, UndefinedComparison, UndefinedEnvironmentName

from rayflake.locks.names import POETRY
from rayflake.locks.own_layout import POETRY_BACKEND, has_poetrys_own_steps
from rayflake.locks.poetry.entries import package_of
from rayflake.locks.selection import RESTORE, LockedTools, Own, Selection
from rayflake.model.package import PUBLIC, Package
from rayflake.model.project import Project
from rayflake.model.reading import Table, only, parse_toml, read_text
from rayflake.model.target import PythonRange, Target
from rayflake_core.errors import UserError
from rayflake_core.names import normalize_name

_RENEW = "Run `rayflake lock` (or `poetry lock`, with Poetry 2) in the project's folder."


def content_hash(pyproject: Table) -> str:
    """Poetry's own function takes longer to import than the rest of a plan takes to make."""
    older_keys = ("dependencies", "source", "extras", "dev-dependencies")
    poetry = only(pyproject.get("tool", {}).get("poetry", {}), *older_keys, "group")
    project = only(pyproject.get("project", {}), "requires-python", "dependencies", "optional-dependencies")
    tables = {"project": project, "dependency-groups": pyproject.get("dependency-groups")}
    standard = {key: table for key, table in tables.items() if table}
    content = standard | {"tool": {"poetry": poetry}} if standard else dict.fromkeys(older_keys) | poetry
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=str).encode()).hexdigest()


@cache
def marker_holds(marker: str, target: Target, extras: frozenset[str]) -> bool:
    # Poetry's own words for "always" and "never".
    return marker in ("", "*") or (marker != "<empty>" and Marker(marker).evaluate(target.markers | {"extra": extras}))


def parse(text: str, path: Path) -> Table:
    lock = parse_toml(text, path, if_broken=RESTORE)
    if "metadata" not in lock or not all({"name", "version"} <= set(entry) for entry in lock.get("package", [])):
        raise UserError(f"{path} is incomplete. {RESTORE}")
    return lock


class PoetryLock:
    name = POETRY

    def __init__(self, project: Project) -> None:
        self._project, self.path = project, project.path(POETRY)
        text = read_text(self.path)
        self._lock = parse(text, self.path)
        self.entries = [entry | {"name": normalize_name(entry["name"])} for entry in self._lock.get("package", [])]
        self._folders = [entry for entry in self.entries if entry.get("source", {}).get("type") == "directory"]
        self.places = [self.path, *(project.folder / entry["source"]["url"] for entry in self._folders)]
        self.stale = self._staleness(text) or self._changed_folder()
        poetry = project.tool("poetry")
        groups = ["main", *poetry.get("group", {}), *project.pyproject.get("dependency-groups", {})]
        self._groups = sorted({*map(normalize_name, groups), *(["dev"] if "dev-dependencies" in poetry else [])})
        self._extras = [normalize_name(name) for name in self._lock.get("extras", {})]

    @cached_property
    def pythons(self) -> PythonRange:
        # Imported late: every plan reads rayflake's own lock, and few need Poetry's parser.
        from poetry.core.constraints.version import Version, parse_constraint

        constraint = parse_constraint(text := self._lock["metadata"].get("python-versions", "*"))
        return PythonRange(text, self.path, lambda version: constraint.allows(Version.parse(version)))

    def _staleness(self, text: str) -> str | None:
        metadata, pyproject = self._lock["metadata"], self._project.pyproject
        written = str(metadata.get("lock-version", "1.0"))
        if not re.fullmatch(r"2\.[1-9]\d*", written):
            why = "doesn't say which packages a group needs. " + _RENEW
            if written >= "3":
                why = "is newer than this rayflake reads. Upgrade rayflake."
            raise UserError(f"{self.path} has format {written}, which {why}")
        fresh = {content_hash(pyproject)}
        # Poetry before 2.3 left [dependency-groups] out of the hash.
        if re.search(r"Poetry 2\.[012]\.", text[:100]):
            fresh.add(content_hash(pyproject | {"dependency-groups": None}))
        if metadata.get("content-hash") in fresh:
            return None
        return f"{self.path} is stale: pyproject.toml has changed since it was written. {_RENEW}"

    def _changed_folder(self) -> str | None:
        """Poetry's own hash leaves a path dependency's pyproject.toml out."""
        for entry in self._folders:
            # Imported late: it is slow to load, and few projects have such a dependency.
            from rayflake.locks.poetry.folders import has_changed

            if has_changed(self._project.folder / entry["source"]["url"], entry, self._lock):
                return f"{self.path} is stale: the dependencies of {entry['name']} have changed. {_RENEW}"
        return None

    def _known(self, kind: str, given: Iterable[str], known: list[str]) -> frozenset[str]:
        for name in given:
            if normalize_name(name) not in known:
                raise UserError(f"{self._project.file} has no {kind} `{name}`. It has: {', '.join(known) or 'none'}.")
        return frozenset(map(normalize_name, given))

    def _wanted(self, groups: Iterable[str], extras: Iterable[str], target: Target) -> list[Table]:
        def is_wanted(entry: Table, group: str) -> bool:
            markers = entry.get("markers", "")
            marker = markers if isinstance(markers, str) else markers.get(group, "")
            try:
                return group in entry.get("groups", []) and marker_holds(marker, target, frozenset(extras))
            except (InvalidMarker, UndefinedComparison, UndefinedEnvironmentName):
                raise UserError(f"{self.path} has the marker `{marker}`, which means nothing. {RESTORE}") from None

        return [entry for entry in self.entries if any(is_wanted(entry, group) for group in groups)]

    def _conflict(self, name: str, groups: frozenset[str], extras: frozenset[str], target: Target) -> UserError:
        """Names two of the extras and groups that need a package at two versions."""

        def versions_for(chosen: Iterable[str]) -> list[str]:
            entries = self._wanted(groups & {"main", *chosen}, extras.intersection(chosen), target)
            return [entry["version"] for entry in entries if entry["name"] == name]

        names = sorted(groups | extras)
        culprits = next((pair for pair in combinations(names, 2) if len(versions_for(pair)) > 1), names)
        return UserError(
            f"{self.path}: {' and '.join(f'`{each}`' for each in culprits)} need {name} at "
            f"{' and '.join(versions_for(culprits))} at once. Choose one of them in {self._project.file}."
        )

    def _entries_of(self, groups: Iterable[str], extras: Iterable[str], target: Target) -> dict[str, Table]:
        groups, extras = self._known("group", groups, self._groups), self._known("extra", extras, self._extras)
        chosen: dict[str, Table] = {}
        for entry in self._wanted(groups, extras, target):
            if chosen.setdefault(entry["name"], entry) is not entry:
                raise self._conflict(entry["name"], groups, extras, target)
        return dict(sorted(chosen.items()))

    def wheels_of(self, group: str, target: Target) -> list[Package]:
        return [package_of(entry, target, self.path) for entry in self._entries_of([group], [], target).values()]

    def git_packages(self, target: Target) -> list[Package]:
        """Of every group."""
        from_git = (entry for entry in self.entries if entry.get("source", {}).get("type") == "git")
        return [package_of(entry, target, self.path) for entry in from_git]

    def _required_by(self, name: str, chosen: dict[str, Table], target: Target) -> dict[str, Table]:
        """The package's `build-requires`, with what they need. They may stand in any group."""
        waiting = list(self._project.settings.source_of(name).build_requires)
        locked: dict[str, Table] = {}
        for group in self._groups if waiting else []:
            locked |= self._entries_of([group], [], target)
        locked |= chosen
        for given in waiting:
            if normalize_name(given) not in locked:
                raise UserError(
                    f"[tool.rayflake.source.{name}] requires {given}, which is not locked. "
                    f"Run `poetry add --lock --group build {given}`."
                )
        required: dict[str, Table] = {}
        while waiting:
            wanted = normalize_name(waiting.pop())
            if wanted in locked and wanted not in required:
                required[wanted] = locked[wanted]
                waiting += locked[wanted].get("dependencies", {})
        return required

    def _tools_for(self, packages: list[Package], chosen: dict[str, Table], target: Target) -> dict[str, LockedTools]:
        """For the source packages among them, and for those among their tools."""
        build_group = self._entries_of(["build"], [], target) if "build" in self._groups else None
        tools: dict[str, LockedTools] = {}
        waiting = list(packages)
        while waiting:
            if (package := waiting.pop()).is_source and package.name not in tools:
                # A backend that is itself a source package is built with rayflake's, which are all wheels.
                group = build_group if build_group is not None and package.name not in build_group else None
                entries = (group or {}) | self._required_by(package.name, chosen, target)
                needed = tuple(package_of(entry, target, self.path) for entry in entries.values())
                tools[package.name] = LockedTools(needed, are_complete=group is not None)
                waiting += needed
        return tools

    def _own(self) -> tuple[Own, ...]:
        """Poetry installs the project by its own rules, whatever its backend."""
        project = self._project
        metadata = project.tool("poetry") | project.pyproject.get("project", {})
        if not (metadata.get("package-mode", True) and {"name", "version"} <= metadata.keys()):
            return ()
        name, pyproject = project.description.name, project.pyproject
        return (Own(name, metadata["version"], ".", pyproject, POETRY_BACKEND, has_poetrys_own_steps(pyproject)),)

    def select(self, target: Target) -> Selection:
        project, settings = self._project, self._project.settings
        if unknown := settings.source.keys() - {project.description.name, *(entry["name"] for entry in self.entries)}:
            raise UserError(
                f"[tool.rayflake.source] names {min(unknown)}, which is not in poetry.lock. "
                f"Mend the name in {project.file}."
            )
        chosen = self._entries_of(["main"] if settings.groups is None else settings.groups, settings.extras, target)
        packages = [package_of(entry, target, self.path) for entry in chosen.values()]
        for package in (each for each in packages if each.origin == PUBLIC and project.workspace.sources_of(each.name)):
            raise UserError(
                f"{self.path} takes {package.name} from the public index, and [tool.uv.sources] names another source "
                'for it. Set lock = "uv.lock" under [tool.rayflake], and run `rayflake lock`.'
            )
        own = self._own()
        built = [*packages, *(each.package for each in own if each.needs_backend)]
        return Selection(tuple(packages), own, self._tools_for(built, chosen, target))

    def offers(self, package: str) -> tuple[list[str], list[str]]:
        entries = [entry for entry in self.entries if entry["name"] == package]
        markers = " ".join(str(entry.get("markers", "")) for entry in entries)
        groups = {group for entry in entries for group in entry.get("groups", [])} - {"main"}
        return [extra for extra in self._extras if f'extra == "{extra}"' in markers], sorted(groups)
