"""What a project asks for: by its uv.lock, as uv reads that, or else by its pyproject.toml."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rayflake_core.errors import UserError
from rayflake_core.names import normalize_name
from rayflake_node.uv_run.holdings import requirement_of

if sys.version_info >= (3, 11):
    import tomllib
else:
    from pip._vendor import tomli as tomllib

_EXPORT = ("export", "--frozen", "--offline", "--no-cache", "--no-config", "--no-hashes", "--color=never")


def table_in(text: str, file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{file} has a fault in its TOML: {error}. Fix it.") from None


def text_of(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise UserError(f"{file} can't be read: {error.strerror}.") from None


def at(table: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table if isinstance(table, dict) else {}


@dataclass(frozen=True)
class Project:
    folder: Path
    table: dict[str, Any]

    @classmethod
    def in_folder(cls, folder: Path) -> "Project":
        file = folder / "pyproject.toml"
        return cls(folder, table_in(text_of(file), file) if file.is_file() else {})

    @property
    def name(self) -> str:
        return normalize_name(str(at(self.table, "project").get("name", "")))

    def offers(self, setting: str) -> dict[str, list[Any]]:
        """Its `extras` or its `groups`."""
        stated = at(self.table, "project", "optional-dependencies")
        if setting == "groups":
            stated = at(self.table, "dependency-groups")
            if older := at(self.table, "tool", "uv").get("dev-dependencies"):
                stated = stated | {"dev": [*older, *stated.get("dev", [])]}
        return {normalize_name(name): entries for name, entries in stated.items()}

    def declares(self, setting: str, name: str, above: frozenset[tuple[str, str]] = frozenset()) -> Iterator[str]:
        """The requirements of an extra or a group, with those of the others that it includes."""
        if (setting, name) in above:
            return
        above |= {(setting, name)}
        for entry in self.offers(setting).get(name, []):
            if isinstance(entry, dict):
                yield from self.declares(setting, normalize_name(entry.get("include-group", "")), above)
            elif (wanted := requirement_of(entry)) and normalize_name(wanted.name) == self.name:
                for extra in sorted(wanted.extras):
                    yield from self.declares("extras", normalize_name(extra), above)
            else:
                yield entry

    def members(self) -> list["Project"]:
        """Those of its workspace whose folders are there."""
        for root in map(Project.in_folder, (self.folder, *self.folder.parents)):
            if workspace := at(root.table, "tool", "uv", "workspace"):
                found, excluded = (
                    {folder for glob in workspace.get(key, []) if Path(glob).parts for folder in root.folder.glob(glob)}
                    for key in ("members", "exclude")
                )
                if self.folder not in (folders := [root.folder, *sorted(found - excluded)]):
                    break
                return [each for each in map(Project.in_folder, folders) if each.name]
        return [self] if self.name else []


def project_around(start: Path) -> Project:
    """One with an empty table, if there is none."""
    folders = (start, *start.parents)
    return Project.in_folder(next((each for each in folders if (each / "pyproject.toml").is_file()), start))


def name_at(path: Path) -> str:
    """That of the package in a folder or an archive. It is empty where only a build would tell."""
    if path.name.endswith((".whl", ".tar.gz", ".zip")):
        return normalize_name(path.name.partition("-")[0])
    return Project.in_folder(path).name


def locked(uv: str, folder: Path, options: Sequence[str]) -> list[str] | None:
    """None if no lock is there that this uv can read, or if it has no such choice."""
    # Without the project's settings, uv doesn't look at `required-version`.
    command = [uv, *_EXPORT, "--no-header", "--no-annotate", *options]
    variables = {name: value for name, value in os.environ.items() if not name.startswith("UV_")}
    result = subprocess.run(command, cwd=folder, env=variables, input="", capture_output=True, encoding="utf-8")
    if result.returncode:
        return None
    root = next((each for each in (folder, *folder.parents) if (each / "uv.lock").is_file()), folder)
    requirements = []
    for line in result.stdout.splitlines():
        asked, separator, marker = line.removeprefix("-e ").partition(" ; ")
        if asked := name_at(root / asked) if asked.startswith((".", "/")) else asked:
            requirements.append(asked + separator + marker)
    return requirements
