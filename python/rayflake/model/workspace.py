"""The uv workspace that a project belongs to, and uv's settings there. A project on its own is its own workspace."""

from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from rayflake.model.pyproject_check import secrets_among
from rayflake.model.reading import Table, toml_if_there
from rayflake_core.errors import UserError
from rayflake_core.names import normalize_name

_Value = TypeVar("_Value")


def for_package(by_package: Mapping[str, _Value], name: str, default: _Value) -> _Value:
    return next((value for key, value in by_package.items() if normalize_name(key) == name), default)


def _fits(names: tuple[str, ...], glob: tuple[str, ...]) -> bool:
    if not (names and glob):
        return names == glob
    if glob[0] == "**":
        return any(_fits(names[skipped:], glob[1:]) for skipped in range(len(names) + 1))
    return fnmatchcase(names[0], glob[0]) and _fits(names[1:], glob[1:])


class Members(msgspec.Struct, frozen=True):
    members: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    def has(self, path: Path) -> bool:
        # In `exclude`, uv lets a star cross a slash.
        is_excluded = any(fnmatchcase(path.as_posix(), str(PurePosixPath(each))) for each in self.exclude)
        return not is_excluded and any(_fits(path.parts, PurePosixPath(each).parts) for each in self.members)


class UvSettings(msgspec.Struct, frozen=True, rename="kebab"):
    """Those that say how a package is built, or where it comes from."""

    workspace: Members = Members()
    required_version: str | None = None
    index: tuple[Table, ...] = ()
    sources: Mapping[str, Table | tuple[Table, ...]] = {}
    no_binary: bool = False
    no_binary_package: tuple[str, ...] = ()
    no_build_isolation: bool = False
    no_build_isolation_package: tuple[str, ...] = ()
    build_constraint_dependencies: tuple[str | Table, ...] = ()
    extra_build_dependencies: Mapping[str, tuple[str | Table, ...]] = {}
    extra_build_variables: Mapping[str, Mapping[str, str]] = {}
    config_settings: Table = {}
    config_settings_package: Mapping[str, Mapping[str, Any]] = {}

    def wants_source_of(self, name: str) -> bool:
        return self.no_binary or name in map(normalize_name, self.no_binary_package)

    def isolates(self, name: str) -> bool:
        return not (self.no_build_isolation or name in map(normalize_name, self.no_build_isolation_package))


@dataclass(frozen=True)
class Workspace:
    root: Path
    requires_python: str | None
    uv: UvSettings
    # All of uv's settings, as they were written.
    uv_table: Table

    def members_pythons(self) -> list[str | None]:
        """Each `requires-python` in it, the root's too."""
        members = self.uv.workspace
        folders = (folder for glob in members.members if Path(glob).parts for folder in self.root.glob(glob))
        files = (folder / "pyproject.toml" for folder in folders if members.has(folder.relative_to(self.root)))
        return [
            self.requires_python,
            *(toml_if_there(file).get("project", {}).get("requires-python") for file in files),
        ]

    def sources_of(self, name: str) -> tuple[Table, ...]:
        found: Table | tuple[Table, ...] = for_package(self.uv.sources, name, ())
        return found if isinstance(found, tuple) else (found,)


def _uv_table(pyproject: Table) -> Table:
    return dict(pyproject.get("tool", {}).get("uv", {}))


def _root_of(folder: Path, pyproject: Table) -> tuple[Path, Table]:
    above = next((each for each in folder.parents if (each / "pyproject.toml").is_file()), None)
    if above is None or "workspace" in _uv_table(pyproject):
        return folder, pyproject
    try:
        roots_own = toml_if_there(above / "pyproject.toml")
        members = msgspec.convert(_uv_table(roots_own).get("workspace", {}), Members)
    except (UserError, msgspec.ValidationError, AttributeError, TypeError, ValueError):
        # uv passes over a broken project above too.
        return folder, pyproject
    return (above, roots_own) if members.has(folder.relative_to(above)) else (folder, pyproject)


def workspace_of(folder: Path, pyproject: Table) -> Workspace:
    root, roots_own = _root_of(folder, pyproject)
    # A uv.toml comes before pyproject.toml's table, and a member's sources before the root's.
    settings = _uv_table(roots_own) | toml_if_there(root / "uv.toml")
    try:
        typed = msgspec.convert(settings, UvSettings)
        typed = replace(typed, sources={**typed.sources, **msgspec.convert(_uv_table(pyproject), UvSettings).sources})
    except msgspec.ValidationError as error:
        raise UserError(f"{root}: a setting of uv's in pyproject.toml or uv.toml is wrong: {error}. Mend it.") from None
    for_builds = {
        "config-settings": typed.config_settings,
        **typed.config_settings_package,
        **typed.extra_build_variables,
    }
    for problem in (each for name, values in for_builds.items() for each in secrets_among(name, values)):
        raise UserError(f"{root}: in uv's settings for builds, {problem}")
    return Workspace(root, roots_own.get("project", {}).get("requires-python"), typed, settings)
