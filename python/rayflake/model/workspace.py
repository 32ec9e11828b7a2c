"""The uv workspace that a project belongs to, and uv's settings there. A project on its own is its own workspace."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

import msgspec

from rayflake.model.reading import Table, toml_if_there
from rayflake_core.errors import UserError
from rayflake_core.names import normalize_name

_Value = TypeVar("_Value")


def for_package(by_package: Mapping[str, _Value], name: str, default: _Value) -> _Value:
    return next((value for key, value in by_package.items() if normalize_name(key) == name), default)


class UvSettings(msgspec.Struct, frozen=True, rename="kebab"):
    """Those that say how a package is built, or where it comes from."""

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
    except UserError:
        return folder, pyproject
    place = PurePosixPath("/", folder.relative_to(above))

    def is_among(key: str) -> bool:
        return any(place.match(f"/{pattern}") for pattern in _uv_table(roots_own).get("workspace", {}).get(key, []))

    return (above, roots_own) if is_among("members") and not is_among("exclude") else (folder, pyproject)


def workspace_of(folder: Path, pyproject: Table) -> Workspace:
    root, roots_own = _root_of(folder, pyproject)
    # A uv.toml comes before pyproject.toml's table, and a member's sources before the root's.
    settings = _uv_table(roots_own) | toml_if_there(root / "uv.toml")
    settings["sources"] = settings.get("sources", {}) | _uv_table(pyproject).get("sources", {})
    try:
        typed = msgspec.convert(settings, UvSettings)
    except msgspec.ValidationError as error:
        raise UserError(
            f"{root}: one of uv's settings in pyproject.toml or uv.toml is wrong: {error}. Mend it."
        ) from None
    return Workspace(root, roots_own.get("project", {}).get("requires-python"), typed, settings)
