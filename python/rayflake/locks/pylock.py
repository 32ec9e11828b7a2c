"""Reading the standard lock format (PEP 751), which uv also writes for uv.lock and for requirements files.

Only the entries that are chosen are looked into: what a lock says of other systems can stop no build.
"""

import os
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.markers import Marker, UndefinedEnvironmentName
from packaging.requirements import InvalidRequirement, Requirement

from rayflake.locks.completion import selection_of
from rayflake.locks.pip.internals import PUBLIC_HOSTS
from rayflake.locks.pythons import python_range
from rayflake.locks.selection import RESTORE, NoUsableFileError, Selection, fitting_wheels
from rayflake.model.package import (
    PUBLIC,
    FromFile,
    FromFolder,
    FromGit,
    FromUrl,
    Origin,
    Package,
    by_name,
    git_file,
    without_logins,
)
from rayflake.model.project import Project
from rayflake.model.reading import Table, read_toml
from rayflake.model.target import Target
from rayflake_core.errors import UserError
from rayflake_core.names import normalize_name

UNKNOWN_HASH = "0" * 64


def _file_name(file: Table) -> str:
    """An index lists a file under the name in its address. uv's `name` has another letter case."""
    in_address = file["path"] if file.get("path") else unquote(urlsplit(file["url"]).path)
    last: str = in_address.rpartition("/")[2]
    return last if last.endswith(Path(file.get("name", last)).suffix) else str(file["name"])


def _best_wheel(files: Iterable[Table], target: Target) -> Table | None:
    by_file = {_file_name(file): file for file in files}
    return by_file[max(fitting)[2]] if (fitting := fitting_wheels(by_file, target)) else None


@dataclass(frozen=True)
class Document:
    """A lock's content. Its relative paths start at `base`, and `file` is what errors name."""

    table: Table
    base: Path
    file: Path
    project: Project

    def _place(self, source: Table) -> Path | None:
        if source.get("path") is not None:
            return self.base / str(source["path"])
        url = urlsplit(source.get("url", ""))
        return Path(unquote(url.path)) if url.scheme == "file" else None

    def _origin(self, entry: Table, file: Table) -> Origin:
        if place := self._place(file):
            return FromFile(os.path.relpath(place, self.project.folder))
        # The public index goes unnamed, so that the user's mirror serves for it.
        if "archive" not in entry and urlsplit(entry.get("index") or file["url"]).hostname in PUBLIC_HOSTS:
            return PUBLIC
        return FromUrl(without_logins(file["url"]).partition("#")[0])

    def _chosen_file(self, entry: Table, target: Target, *, from_source: bool) -> Table:
        if archive := entry.get("archive"):
            chosen = _best_wheel([archive], target) if _file_name(archive).endswith(".whl") else archive
        else:
            source = entry.get("sdist")
            chosen = (from_source and source) or _best_wheel(entry.get("wheels", []), target) or source
        if not chosen:
            raise NoUsableFileError(self.file, entry["name"], entry.get("version", ""), target)
        return dict(chosen)

    def _package(self, entry: Table, target: Target, *, from_source: bool) -> Package:
        name, version = normalize_name(entry["name"]), entry.get("version")
        if vcs := entry.get("vcs"):
            if vcs["type"] != "git":
                raise UserError(f"{self.file}: {name} comes from {vcs['type']}, and rayflake fetches git alone.")
            origin = FromGit(without_logins(vcs.get("url") or str(self._place(vcs))), vcs["commit-id"])
            return Package(name, version, origin, git_file(name, origin.commit), None, vcs.get("subdirectory") or ".")
        if folder := entry.get("directory"):
            path = os.path.relpath(self.base / folder["path"], self.project.folder)
            editable = bool(folder.get("editable"))
            return Package(name, version, FromFolder(path, editable), subdirectory=folder.get("subdirectory") or ".")
        file = self._chosen_file(entry, target, from_source=from_source)
        # The standard wants a hash, and some indexes give none. `rayflake lock` computes those.
        sha256 = file.get("hashes", {}).get("sha256", UNKNOWN_HASH).lower()
        return Package(
            *(name, version, self._origin(entry, file), _file_name(file)),
            sha256=None if sha256 == UNKNOWN_HASH else sha256,
            subdirectory=file.get("subdirectory") or ".",
            size=file.get("size"),
        )

    def _entries(self, target: Target, extras: Collection[str], groups: Collection[str]) -> list[Table]:
        if not str(self.table["lock-version"]).startswith("1."):
            raise UserError(f"{self.file} has format {self.table['lock-version']}, which is new. Upgrade rayflake.")
        values = target.markers | {"extras": frozenset(extras), "dependency_groups": frozenset(groups)}

        def holds(marker: str | None) -> bool:
            return not marker or Marker(marker).evaluate(values, context="lock_file")

        if not any(map(holds, self.table.get("environments") or [None])):
            raise UserError(f"{self.file} is not for {target}. Add that to its environments, and lock again.")
        chosen: dict[str, Table] = {}
        for entry in (entry for entry in self.table.get("packages", []) if holds(entry.get("marker"))):
            if (first := chosen.setdefault(entry["name"], entry)) is not entry:
                names = " and ".join(f"`{name}`" for name in [*extras, *groups]) or "its markers"
                raise UserError(
                    f"{self.file}: {names} need {entry['name']} at {first.get('version')} and {entry.get('version')} "
                    "at once. Choose fewer extras or groups."
                )
        return [entry for _, entry in sorted(chosen.items())]

    def select(
        self,
        target: Target,
        *,
        extras: Collection[str] = (),
        groups: Collection[str] = (),
        wants_source_of: Callable[[str], bool] = lambda _: False,
    ) -> list[Package]:
        try:
            entries = self._entries(target, extras, groups)
            return [self._package(entry, target, from_source=wants_source_of(entry["name"])) for entry in entries]
        except (KeyError, AttributeError, TypeError, ValueError, UndefinedEnvironmentName) as error:
            cause = f"an entry lacks {error}" if isinstance(error, KeyError) else error
            raise UserError(f"{self.file} is no valid lock: {cause}. {RESTORE}") from None


def is_unmet(wanted: Requirement, locked: Mapping[str, Package], target: Target) -> bool:
    if wanted.marker and not wanted.marker.evaluate(target.markers):
        return False
    found = locked.get(normalize_name(wanted.name))
    return found is None or bool(found.version and not wanted.specifier.contains(found.version, prereleases=True))


def unmet_dependency(project: Project, packages: Iterable[Package], target: Target) -> str | None:
    """The first of the project's own dependencies that the packages don't give."""
    if project.workspace.uv_table.keys() & {"override-dependencies", "exclude-dependencies"}:
        return None
    locked = by_name(packages)
    for text in project.dependencies:
        try:
            wanted = Requirement(text)
        except InvalidRequirement:
            raise UserError(f"{project.file}: {without_logins(text)!r} is no requirement. Mend it.") from None
        if is_unmet(wanted, locked, target):
            return without_logins(text)
    return None


class Pylock:
    """A pylock.toml that the project keeps."""

    stale: str | None = None

    def __init__(self, project: Project, name: str) -> None:
        self.name, self.path, self._project = name, project.path(name), project
        self.places = [self.path]
        self._table = read_toml(self.path, if_missing="Write it with the project's own tool.", if_broken=RESTORE)
        self.pythons = python_range([project.requires_python, str(self._table.get("requires-python", ""))], self.path)

    def _known(self, kind: str, given: Iterable[str], *keys: str) -> list[str]:
        known = sorted({normalize_name(name) for key in keys for name in self._table.get(key, [])})
        for name in (name for name in given if normalize_name(name) not in known):
            raise UserError(f"{self.path} has no {kind} `{name}`. It has: {', '.join(known) or 'none'}.")
        return list(map(normalize_name, given))

    def select(self, target: Target) -> Selection:
        project, defaults = self._project, self._table.get("default-groups", [])
        main = [group for group in defaults if group not in project.pyproject.get("dependency-groups", {})]
        chosen = project.settings.groups
        if chosen is None:
            chosen = ("main", *(group for group in defaults if group != "dev"))
        groups = [each for group in chosen for each in (main if group == "main" else [group])]
        packages = Document(self._table, self.path.parent, self.path, project).select(
            target,
            extras=self._known("extra", project.settings.extras, "extras"),
            groups=self._known("group", list(dict.fromkeys(groups)), "dependency-groups", "default-groups"),
        )
        if "main" in chosen and (unmet := unmet_dependency(project, packages, target)):
            raise UserError(
                f"{self.path} is stale: pyproject.toml asks for {unmet}, and it has no such package. "
                "Write it again with the tool that made it."
            )
        return selection_of(project, packages)

    def offers(self, package: str) -> tuple[list[str], list[str]]:
        entries = (entry for entry in self._table.get("packages", []) if entry.get("name") == package)
        markers = " ".join(entry.get("marker", "") for entry in entries).replace('"', "'")

        def named_in(key: str, variable: str) -> list[str]:
            return [name for name in self._table.get(key, []) if f"'{name}' in {variable}" in markers]

        return named_in("extras", "extras"), named_in("dependency-groups", "dependency_groups")
