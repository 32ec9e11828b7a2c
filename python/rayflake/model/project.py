"""A user's project, read once."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec

from rayflake.model.conda_files import unread_environments
from rayflake.model.package import without_logins
from rayflake.model.project_folder import has_setup_script, is_project, marked_project
from rayflake.model.pyproject_check import problems_in
from rayflake.model.reading import Table, read_toml, suggest, toml_if_there
from rayflake.model.settings import Settings, settings_from, table_for
from rayflake.model.workspace import Workspace, workspace_of
from rayflake_core.errors import UserError
from rayflake_core.names import normalize_name

PYPROJECT = "pyproject.toml"
STATE_FOLDER = ".rayflake"


class Description(msgspec.Struct, frozen=True):
    name: str
    version: str
    description: str
    repository: str


@dataclass(frozen=True)
class Project:
    folder: Path
    # Empty for a project that has a requirements file alone.
    pyproject: Table
    settings: Settings
    workspace: Workspace
    # [tool.rayflake.manifest], whose values `rayflake manifest` checks as it does its flags'.
    manifest: Any = field(default_factory=dict)
    # The files of an upgrade's draft, by name. They lie outside the folder.
    drafts: Mapping[str, Path] = field(default_factory=dict)

    @property
    def file(self) -> Path:
        """What errors name: the file that the user can mend."""
        return self.folder / PYPROJECT

    def path(self, name: str) -> Path:
        """Where a lock is read and written."""
        return self.drafts.get(name) or self.folder / name

    @property
    def state(self) -> Path:
        """Where its builds and pushes are recorded."""
        top, variant = self.path(STATE_FOLDER), self.settings.variant
        return top / "variants" / variant if variant else top

    def tool(self, name: str) -> Table:
        return dict(self.pyproject.get("tool", {}).get(name, {}))

    @property
    def requires_python(self) -> str | None:
        stated: str | None = self.pyproject.get("project", {}).get("requires-python")
        return stated

    @property
    def dependencies(self) -> list[str]:
        return list(self.pyproject.get("project", {}).get("dependencies", []))

    @property
    def is_package(self) -> bool:
        """Whether its authors would follow a requirements file with `pip install -e .`."""
        has_backend = "build-system" in self.pyproject and (
            "project" in self.pyproject or (self.folder / "setup.cfg").is_file()
        )
        return bool(self.tool("uv").get("package", has_backend or has_setup_script(self.folder)))

    @property
    def description(self) -> Description:
        metadata = self.tool("poetry") | self.pyproject.get("project", {})
        urls = {name.lower(): url for name, url in self.pyproject.get("project", {}).get("urls", {}).items()}
        return Description(
            normalize_name(metadata.get("name", "rayflake-project")),
            metadata.get("version", "0"),
            metadata.get("description", ""),
            without_logins(urls.get("repository") or urls.get("source") or metadata.get("repository", "")),
        )


def _overridden(table: Any, overrides: Table) -> Any:
    if not isinstance(table, dict):
        return table
    return {key: value for key, value in (table | overrides).items() if value is not None}


def project_from(folder: Path, pyproject: Table, overrides: Table | None = None, variant: str | None = None) -> Project:
    """`overrides` replace settings of the same name, and None restores a default."""
    tools = pyproject.get("tool", {})
    if overrides and isinstance(tools, dict) and isinstance(table := tools.get("rayflake", {}), dict):
        merged = _overridden(table, overrides)
        if isinstance(variants := table.get("variant"), dict):
            # They come before a variant's settings too.
            merged["variant"] = {name: _overridden(each, overrides) for name, each in variants.items()}
        pyproject = pyproject | {"tool": tools | {"rayflake": merged}}
    check_pyproject(folder, pyproject)
    return _as_stated(folder, pyproject, variant)


def check_pyproject(folder: Path, pyproject: Table) -> None:
    if problems := sorted(set(problems_in(pyproject))):
        raise UserError("\n".join(f"{folder / PYPROJECT}: {problem}" for problem in problems))


def _table_of(folder: Path, pyproject: Table, variant: str | None) -> Table:
    table = pyproject.get("tool", {}).get("rayflake", {})
    if variant is not None and variant not in (known := table.get("variant", {})):
        fix = suggest(variant, known) if known else f"Add [tool.rayflake.variant.{variant}], or leave --variant out."
        raise UserError(f"{folder / PYPROJECT} has no variant `{variant}`. {fix}")
    return table_for(table, variant)


def _as_stated(folder: Path, pyproject: Table, variant: str | None) -> Project:
    settings = settings_from(_table_of(folder, pyproject, variant), variant)
    return Project(folder, pyproject, settings, workspace_of(folder, pyproject))


def manifest_table_of(project: Project) -> Any:
    return _table_of(project.folder, project.pyproject, project.settings.variant).get("manifest", {})


def slurm_table_of(project: Project) -> Any:
    return _table_of(project.folder, project.pyproject, project.settings.variant).get("slurm", {})


def variants_of(project: Project) -> list[Project]:
    return [_as_stated(project.folder, project.pyproject, name) for name in project.tool("rayflake").get("variant", {})]


def load_project(folder: Path, overrides: Table | None = None, *, variant: str | None = None) -> Project:
    folder = folder.resolve()
    if not is_project(folder):
        raise UserError(
            f"{folder / PYPROJECT} does not exist, nor does requirements.txt, setup.py or pylock.toml. "
            + " ".join(["`rayflake init DIR` makes a project.", *unread_environments(folder, {}).values()])
        )
    return project_from(folder, toml_if_there(folder / PYPROJECT), overrides, variant)


def load_project_to_build(folder: Path, variant: str | None) -> Project:
    """It may be unchecked. The check looks for secrets, and a build makes it unless it knows these very files."""
    try:
        if is_project(folder):
            return _as_stated(folder.resolve(), toml_if_there(folder.resolve() / PYPROJECT), variant)
    except (UserError, ValueError, TypeError, LookupError, AttributeError, msgspec.ValidationError):
        pass  # The check has better words for it.
    return load_project(folder, variant=variant)


def project_around(start: Path, variant: str | None = None) -> Project:
    """For `rayflake manifest`, which needs no project. Another tool's is not ours to find fault with."""
    folder = marked_project(start) or start.resolve()
    file = folder / PYPROJECT
    # The zeros are those of UTF-16.
    pyproject = read_toml(file) if file.is_file() and b"rayflake" in file.read_bytes().replace(b"\0", b"") else {}
    project = project_from(folder, pyproject, {"manifest": None}, variant)
    return replace(project, manifest=_table_of(folder, pyproject, variant).get("manifest", {}))


def state_folder(project: Project, *below: str) -> Path:
    """Makes a folder in the project's `.rayflake`, which git is told to ignore."""
    (folder := project.state.joinpath(*below)).mkdir(parents=True, exist_ok=True)
    ignore = project.path(STATE_FOLDER) / ".gitignore"
    if not (ignore.exists() and ignore.stat().st_size):
        ignore.write_text("*\n")
    return folder
