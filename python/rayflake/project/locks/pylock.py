"""Reading the standard lock format (PEP 751), which uv also writes for uv.lock and for requirements files."""

import os
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from packaging import pylock
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from pip._internal.models.index import PyPI

from rayflake.project.locks.package import (
    RESTORE,
    NoUsableFileError,
    Package,
    Selection,
    by_name,
    git_file,
    without_password,
)
from rayflake.project.settings import Project, Table, read_toml
from rayflake.project.target import PythonRange, Target
from rayflake_core.errors import UserError
from rayflake_core.names import normalize_name

UNKNOWN_HASH = "0" * 64
_PUBLIC_HOSTS = (PyPI.netloc, PyPI.file_storage_domain)


def python_range(texts: Collection[str | None], file: Path) -> PythonRange:
    text = ",".join(dict.fromkeys(filter(None, texts)))
    try:
        return PythonRange(text, file, SpecifierSet(text).contains)
    except InvalidSpecifier:
        raise UserError(f'{file}: requires-python is {text!r}. Write it as ">=3.11" or "==3.12.*".') from None


def declared_pythons(project: Project) -> str | None:
    stated: str | None = project.pyproject.get("project", {}).get("requires-python")
    return stated


@dataclass(frozen=True)
class Document:
    """A lock's content. Its relative paths start at `base`, and `file` is what errors name."""

    table: Table
    base: Path
    file: Path
    project: Project

    def _place(self, source: Any) -> Path | None:
        if source.path:
            return self.base / str(source.path)
        url = urlsplit(getattr(source, "url", None) or "")
        return Path(unquote(url.path)) if url.scheme == "file" else None

    def _origin(self, entry: pylock.Package, source: Any) -> Table:
        if place := self._place(source):
            kind = "folder" if isinstance(source, pylock.PackageDirectory) else "file"
            return {"kind": kind, "path": os.path.relpath(place, self.project.folder)}
        # The public index goes unnamed, so that the user's mirror serves for it.
        is_listed = not isinstance(source, pylock.PackageArchive)
        if is_listed and urlsplit(entry.index or source.url).hostname in _PUBLIC_HOSTS:
            return {"kind": "index"}
        return {"kind": "url", "url": without_password(source.url).partition("#")[0]}

    def _package(self, entry: pylock.Package, source: Any) -> Package:
        name, version = entry.name, str(entry.version) if entry.version else None
        package: Package = {"name": name, "version": version, "file": None, "sha256": None, "build": None}
        package["subdirectory"] = getattr(source, "subdirectory", None) or "."
        if isinstance(source, pylock.PackageVcs):
            if source.type != "git":
                raise UserError(f"{self.file}: {name} comes from {source.type}, and rayflake fetches git alone.")
            url = without_password(source.url) if source.url else str(self._place(source))
            origin = {"kind": "git", "url": url, "commit": source.commit_id}
            return package | {"origin": origin, "file": git_file(name, source.commit_id)}
        package["origin"] = self._origin(entry, source)
        if isinstance(source, pylock.PackageDirectory):
            return package | {"editable": bool(source.editable)}
        # An index lists a file under the name in its address. uv's `name` has another letter case.
        file = unquote(urlsplit(source.path or source.url or "").path).rpartition("/")[2]
        if not (isinstance(source, pylock.PackageArchive) or file.endswith(Path(source.filename).suffix)):
            file = source.filename
        sha256 = source.hashes.get("sha256", UNKNOWN_HASH).lower()
        size = {"size": source.size} if source.size else {}
        return package | {"file": file, "sha256": None if sha256 == UNKNOWN_HASH else sha256} | size

    def select(self, target: Target, **choices: Any) -> list[Package]:
        """`choices` are those of `packaging.pylock`."""
        try:
            lock = pylock.Pylock.from_dict(_for_arch(self.table, target.arch))
            chosen = list(lock.select(environment=target.markers, tags=target.tags, **choices))
        except pylock.PylockSelectError as error:
            if lacking := re.match(r"No wheel found .*? for package '(.+?)'", str(error)):
                versions = (each.get("version") for each in self.table["packages"] if each["name"] == lacking[1])
                raise NoUsableFileError(self.file, lacking[1], next(versions), target) from None
            raise UserError(
                f"{self.file} does not serve {target}: {error}. Mend the settings, or lock again."
            ) from None
        except (pylock.PylockValidationError, AttributeError, TypeError) as error:
            raise UserError(f"{self.file} is no valid lock: {error}. {RESTORE}") from None
        return sorted((self._package(*pair) for pair in chosen), key=lambda package: package["name"])


def _for_arch(table: Table, arch: str) -> Table:
    """Drops other machines' wheels, which are most of the time that checking a lock takes."""

    def is_candidate(wheel: Table) -> bool:
        name = wheel.get("name") or wheel.get("path") or wheel.get("url", "")
        return f"_{arch}" in name or "-any." in name

    def with_hashes(file: Table) -> Table:
        # The standard wants a hash, and some indexes give none. `rayflake lock` computes those.
        return file | {"hashes": file.get("hashes") or {"sha256": UNKNOWN_HASH}}

    def narrowed(entry: Table) -> Table:
        wheels = entry.get("wheels", [])
        files: Table = {key: with_hashes(entry[key]) for key in ("sdist", "archive") if key in entry}
        if wheels:
            files["wheels"] = [with_hashes(wheel) for wheel in list(filter(is_candidate, wheels)) or wheels[:1]]
        return entry | files

    return table | {"packages": [narrowed(entry) for entry in table.get("packages", [])]}


def unmet_dependency(project: Project, packages: list[Package], target: Target) -> str | None:
    locked = by_name(packages)
    for text in project.pyproject.get("project", {}).get("dependencies", []):
        try:
            wanted = Requirement(text)
        except InvalidRequirement:
            raise UserError(f"{project.file}: {text!r} is no requirement. Mend it.") from None
        if wanted.marker is None or wanted.marker.evaluate(target.markers):
            found = locked.get(normalize_name(wanted.name))
            if found is None or (
                found["version"] and not wanted.specifier.contains(found["version"], prereleases=True)
            ):
                return str(text)
    return None


class Pylock:
    """A pylock.toml that the project keeps."""

    def __init__(self, project: Project, path: Path, complete: Callable[[list[Package], Target], Selection]) -> None:
        self.path, self._project, self._complete = path, project, complete
        table = read_toml(path, if_missing="Write it with the project's own tool.", if_broken=RESTORE)
        self._document = Document(table, path.parent, path, project)
        self.pythons = python_range([declared_pythons(project), str(table.get("requires-python", ""))], path)

    def select(self, target: Target) -> Selection:
        project, defaults = self._project, self._document.table.get("default-groups", [])
        main = [group for group in defaults if group not in project.pyproject.get("dependency-groups", {})]
        groups = [each for group in project.settings["groups"] for each in (main if group == "main" else [group])]
        packages = self._document.select(target, extras=project.settings["extras"], dependency_groups=groups)
        is_overridden = bool(project.tool("uv").keys() & {"override-dependencies", "exclude-dependencies"})
        unmet = "main" in project.settings["groups"] and unmet_dependency(project, packages, target)
        if unmet and not is_overridden:
            raise UserError(
                f"{self.path} is stale: pyproject.toml asks for {unmet}, and it has no such package. "
                "Write it again with the tool that made it."
            )
        return self._complete(packages, target)
