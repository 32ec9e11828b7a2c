"""A requirements file. It names no exact files, so `rayflake lock` records them in rayflake.lock."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from rayflake.locks.completion import selection_of
from rayflake.locks.pip.requirements_file import read_requirements
from rayflake.locks.pylock import unmet_dependency
from rayflake.locks.pythons import python_range
from rayflake.locks.record import Requirements
from rayflake.locks.selection import Selection
from rayflake.model.package import FromFolder, Package
from rayflake.model.project import PYPROJECT, Project
from rayflake.model.reading import digest_of, toml_if_there
from rayflake.model.target import PYTHONS, Target
from rayflake_core.errors import UserError
from rayflake_core.names import normalize_name


def _declaring_files(folder: Path) -> list[Path]:
    """With the requirements files that a setup.py, or a backend's dynamic dependencies, may read."""
    pyproject, scripts = toml_if_there(folder / PYPROJECT), [folder / "setup.py", folder / "setup.cfg"]
    dynamic = pyproject.get("tool", {}).get("setuptools", {}).get("dynamic", {})
    tables = [dynamic.get("dependencies", {}), *dynamic.get("optional-dependencies", {}).values()]
    named = (table.get("file", []) for table in tables)
    files = [folder / name for names in named for name in ([names] if isinstance(names, str) else names)]
    if any(map(Path.is_file, scripts)) or "dependencies" in pyproject.get("project", {}).get("dynamic", []):
        files += sorted([*folder.glob("requirements*.txt"), *folder.glob("requirements/*.txt")])
    return [file for file in scripts + files if file.is_file()]


def _declared_by(folder: Path) -> object:
    """Whatever of a folder's package can change its dependencies."""
    pyproject = toml_if_there(folder / PYPROJECT)
    tools = pyproject.get("tool", {})
    stated = [pyproject.get("project", {}).get(key) for key in ("dependencies", "optional-dependencies")]
    stated += [tools.get("poetry", {}).get(key) for key in ("dependencies", "extras")]
    texts = [file.read_bytes().replace(b"\r\n", b"\n").hex() for file in _declaring_files(folder)]
    return [stated, tools.get("uv", {}).get("sources"), texts]


class RequirementsLock:
    def __init__(self, project: Project, name: str, recorded: Requirements | None) -> None:
        self.name, self.path, self._project = name, project.path(name), project
        if project.settings.groups not in (None, ("main",)):
            raise UserError(
                f"{project.file}: `groups` means nothing to {self.path.name}. Write `-r FILE` in that file instead."
            )
        self._extras = sorted(set(map(normalize_name, project.settings.extras)))
        self.file = read_requirements(self.path, project.folder)
        self.pythons = python_range([project.requires_python], project.file)
        self.packages = recorded.packages if recorded else ()
        # The Python that they were resolved for, if nothing has changed since.
        fitting = (each for each in PYTHONS if recorded and recorded.digest == self.digest(each, self.packages))
        self.current_for = next(fitting, None)
        state = "has changed since it was locked" if recorded else "names no exact files"
        if recorded and self.own_line:
            state = "has changed since it was locked, or the project's own dependencies have"
            if project.folder not in self._folders(self.packages):
                self.current_for, state = None, "was locked without the project's own package"
        self.stale = (
            None
            if self.current_for
            else f"{self.path} {state}. Run `rayflake lock`, which records them in rayflake.lock."
        )

    @property
    def own_line(self) -> str | None:
        """What is installed beside the file's lines. A backend may read that file, so this can't stand in it."""
        if self._extras:
            return f"-e .[{','.join(self._extras)}]"
        return "-e ." if self._project.is_package else None

    def _folders(self, packages: Iterable[Package]) -> list[Path]:
        paths = sorted(each.origin.path for each in packages if isinstance(each.origin, FromFolder))
        return [self._project.folder / path for path in paths]

    @property
    def may_hide_changes(self) -> bool:
        """A setup.py may read other files, and a variable may lead elsewhere. Only resolving again would show it."""
        return bool(self.file.variables) or any(map(_declaring_files, self._folders(self.packages)))

    @property
    def places(self) -> list[Path] | None:
        if any(b"${" in file.read_bytes().replace(b"\0", b"") for file in self.file.files):
            return None
        folders = self._folders(self.packages)
        return [*self.file.files, *folders, *(file for folder in folders for file in _declaring_files(folder))]

    def digest(self, python: str, packages: Iterable[Package]) -> str:
        declared = list(map(_declared_by, self._folders(packages)))
        return digest_of([python, self.file.lines + self._extras, declared])

    def selection_of(self, packages: Sequence[Package], target: Target) -> Selection:
        if unmet := unmet_dependency(self._project, packages, target):
            raise UserError(
                f"{self.path} rules, and doesn't give {unmet}, which pyproject.toml asks for. Add `-e .` to it, or "
                'set lock = "uv.lock" under [tool.rayflake]; then run `rayflake lock`.'
            )
        return selection_of(self._project, packages)

    def select(self, target: Target) -> Selection:
        return selection_of(self._project, self.packages) if self.stale else self.selection_of(self.packages, target)

    def offers(self, package: str) -> tuple[list[str], list[str]]:
        extras = self._project.pyproject.get("project", {}).get("optional-dependencies", {})
        named = re.compile(rf"\s*{package}(?![\w.-])", re.IGNORECASE)
        return [extra for extra, lines in extras.items() if any(map(named.match, lines))], []
