"""Reading poetry.lock. nix/locks/poetry/ does the same for `nix build`, and tests/nix holds the two together."""

import hashlib
import json
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from packaging.markers import InvalidMarker, Marker, UndefinedComparison, UndefinedEnvironmentName
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from poetry.core.constraints.version import Version, parse_constraint

from rayflake.project.locks.package import (
    RESTORE,
    NoUsableFileError,
    Package,
    Selection,
    backend_key,
    git_file,
    has_password,
    is_source,
)
from rayflake.project.locks.record import Record
from rayflake.project.settings import Project, Table, parse_toml, read_text
from rayflake.project.target import PythonRange, Target
from rayflake_core.errors import UserError
from rayflake_core.names import normalize_name

FILE_NAME = "poetry.lock"
_RENEW = "Run `rayflake lock` (or `poetry lock`, with Poetry 2) in the project's folder."
_SOURCE_ARCHIVE = re.compile(r".*\.(tar\.(gz|bz2|xz)|tar|tgz|zip)")


def content_hash(pyproject: Table) -> str:
    """Poetry's own function takes longer to import than the rest of a plan takes to make."""

    def only(table: Table, *keys: str) -> Table:
        return {key: table[key] for key in keys if key in table}

    older_keys = ("dependencies", "source", "extras", "dev-dependencies")
    poetry = only(pyproject.get("tool", {}).get("poetry", {}), *older_keys, "group")
    project = only(pyproject.get("project", {}), "requires-python", "dependencies", "optional-dependencies")
    tables = {"project": project, "dependency-groups": pyproject.get("dependency-groups")}
    standard = {key: table for key, table in tables.items() if table}
    content = standard | {"tool": {"poetry": poetry}} if standard else dict.fromkeys(older_keys) | poetry
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=str).encode()).hexdigest()


def choose_file(files: Iterable[Table], target: Target) -> Table | None:
    """The best wheel, else a source archive. As in Poetry, a later build comes before a closer tag."""
    wheels, sources = [], []
    for file in files:
        name = file["file"]
        # Most of a lock's files are for other systems, and this test is far cheaper than parsing their names.
        if name.endswith(".whl") and (target.arch in name or "any" in name.lower().rpartition("-")[2]):
            try:
                _, _, build, tags = parse_wheel_filename(name)
            except InvalidWheelFilename:
                continue
            wheels += [((build, -_ranks(target)[tag]), file) for tag in tags if tag in _ranks(target)]
        elif _SOURCE_ARCHIVE.fullmatch(name):
            sources.append(file)
    return max(wheels, key=lambda wheel: wheel[0])[1] if wheels else next(iter(sources), None)


@cache
def _ranks(target: Target) -> dict[object, int]:
    return {tag: rank for rank, tag in enumerate(target.tags)}


@cache
def _holds(marker: str, target: Target, extras: frozenset[str]) -> bool:
    return marker in ("", "*") or Marker(marker).evaluate(target.markers | {"extra": extras})


def python_range(text: str, file: Path) -> PythonRange:
    constraint = parse_constraint(text)
    return PythonRange(text, file, lambda version: constraint.allows(Version.parse(version)))


def parse(text: str, path: Path) -> Table:
    lock = parse_toml(text, path, if_broken=RESTORE)
    if "metadata" not in lock or not all({"name", "version"} <= set(entry) for entry in lock.get("package", [])):
        raise UserError(f"{path} is incomplete. {RESTORE}")
    return lock


class PoetryLock:
    def __init__(self, project: Project, record: Record) -> None:
        self.path = project.folder / FILE_NAME
        self._project, self._record = project, record
        text = read_text(self.path, if_missing=_RENEW)
        self._lock = parse(text, self.path)
        self._check(text)
        self.entries = [entry | {"name": normalize_name(entry["name"])} for entry in self._lock.get("package", [])]
        self.pythons = python_range(self._lock["metadata"].get("python-versions", "*"), self.path)
        poetry = project.tool("poetry")
        groups = ["main", *poetry.get("group", {}), *project.pyproject.get("dependency-groups", {})]
        self._groups = sorted({*map(normalize_name, groups), *(["dev"] if "dev-dependencies" in poetry else [])})

    def _check(self, text: str) -> None:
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
        if metadata.get("content-hash") not in fresh:
            raise UserError(f"{self.path} is stale: pyproject.toml has changed since it was written. {_RENEW}")

    def _known(self, kind: str, given: Iterable[str], known: list[str]) -> frozenset[str]:
        for name in given:
            if normalize_name(name) not in known:
                raise UserError(f"{self._project.file} has no {kind} `{name}`. It has: {', '.join(known) or 'none'}.")
        return frozenset(map(normalize_name, given))

    def _entries_of(self, groups: Iterable[str], extras: Iterable[str], target: Target) -> dict[str, Table]:
        """What `poetry install --only GROUPS --extras EXTRAS` installs."""
        groups = self._known("group", groups, self._groups)
        extras = self._known("extra", extras, [normalize_name(name) for name in self._lock.get("extras", {})])
        chosen: dict[str, Table] = {}
        for entry in self.entries:
            name, markers = entry["name"], entry.get("markers", "")
            for group in groups.intersection(entry.get("groups", [])):
                marker = markers if isinstance(markers, str) else markers.get(group, "")
                try:
                    wanted = _holds(marker, target, extras)
                except (InvalidMarker, UndefinedComparison, UndefinedEnvironmentName):
                    raise UserError(f"{self.path} has the marker `{marker}`, which means nothing. {RESTORE}") from None
                if wanted and chosen.setdefault(name, entry) is not entry:
                    raise UserError(
                        f"{self.path}: these groups and extras need {name} at {chosen[name]['version']} and "
                        f"{entry['version']} at once. Choose fewer of them."
                    )
        return dict(sorted(chosen.items()))

    def _package(self, entry: Table, target: Target) -> Package:
        name, source = entry["name"], entry.get("source", {"type": "index"})
        kind, url = source["type"], source.get("url", "")
        if has_password(url):
            raise UserError(
                f"the address of {name} in {self.path} holds a password or token, which would reach the Nix store. "
                "Take it out of pyproject.toml, give it with `poetry config http-basic.SOURCE` or in ~/.netrc, "
                "and run `rayflake lock`."
            )
        package = {"name": name, "version": entry["version"], "subdirectory": source.get("subdirectory", ".")}
        package |= {"build": None, "file": None, "sha256": None}
        if kind == "directory":
            return package | {"origin": {"kind": "folder", "path": url}}
        if kind == "git":
            commit = source["resolved_reference"]
            origin = {"kind": "git", "url": url, "commit": commit}
            return package | {"origin": origin, "file": git_file(name, commit), "sha256": self._record.git.get(commit)}
        origins = {
            "index": {"kind": "index"},
            "legacy": {"kind": "index", "index": url},
            "url": {"kind": "url", "url": url},
            "file": {"kind": "file", "path": url},
        }
        if kind not in origins:
            raise UserError(
                f"{self.path}: {name} has a source of type `{kind}`, which rayflake cannot fetch. "
                "Depend on a wheel, a folder or a git commit."
            )
        if (file := choose_file(entry.get("files", []), target)) is None:
            raise NoUsableFileError(self.path, name, entry["version"], target)
        if not (digest := re.fullmatch("sha256:([0-9a-fA-F]{64})", file.get("hash", ""))):
            raise UserError(
                f"{self.path} has no valid SHA-256 hash for {file['file']}. Run `rayflake lock --update {name}`."
            )
        return package | {"origin": origins[kind], "file": file["file"], "sha256": digest[1].lower()}

    def wheels_of(self, group: str, target: Target) -> dict[str, Package]:
        return {name: self._package(entry, target) for name, entry in self._entries_of([group], [], target).items()}

    def git_packages(self, target: Target) -> list[Package]:
        """Of every group."""
        return [self._package(entry, target) for entry in self.entries if entry.get("source", {}).get("type") == "git"]

    def _required_by(self, name: str, chosen: dict[str, Table], target: Target) -> dict[str, Table]:
        """The package's `build-requires`, with what they need. They may stand in any group."""
        waiting = list(self._project.source_settings(name)["build-requires"])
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

    def select(self, target: Target) -> Selection:
        project = self._project
        if unknown := project.settings["source"].keys() - {entry["name"] for entry in self.entries}:
            raise UserError(
                f"[tool.rayflake.source] names {min(unknown)}, which is not in poetry.lock. "
                f"Mend the name in {project.file}."
            )
        chosen = self._entries_of(project.settings["groups"], project.settings["extras"], target)
        build_group = self._entries_of(["build"], [], target) if "build" in self._groups else None

        def complete(entry: Table) -> Package:
            name, package = entry["name"], self._package(entry, target)
            if not is_source(package):
                return package
            # A backend that is itself a source package is built with rayflake's, which are all wheels.
            group = build_group if build_group is not None and name not in build_group else None
            alongside = (group or {}) | self._required_by(name, chosen, target)
            has_key = package["sha256"] or package["origin"]["kind"] == "folder"
            recorded = self._record.backends.get(backend_key(package), {}).get("packages") if has_key else None
            build = {
                "backends": [] if recorded is None and group is not None else recorded,
                "alongside": [complete(each) for other, each in sorted(alongside.items()) if other != name],
            }
            return package | {"build": build}

        # Poetry installs the project from its static metadata, whatever its backend.
        metadata = project.tool("poetry") | project.pyproject.get("project", {})
        own = []
        if metadata.get("package-mode", True) and {"name", "version"} <= metadata.keys():
            own = [
                {"name": normalize_name(metadata["name"]), "version": metadata["version"], "path": ".", "build": None}
            ]
        return Selection([complete(entry) for entry in chosen.values()], own)
