"""A requirements file. It names no exact files, so `rayflake lock` records them in rayflake.lock."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from rayflake.project.locks.package import Package, Selection
from rayflake.project.locks.pylock import Document, declared_pythons, python_range, unmet_dependency
from rayflake.project.locks.record import Record, digest_of
from rayflake.project.locks.requirements_file import read_requirements
from rayflake.project.locks.uv_sources import refuse_ignored_sources, sources_of
from rayflake.project.settings import Project, Table, pyproject_in
from rayflake.project.target import Target
from rayflake_core.errors import UserError

FILE_NAME = "requirements.txt"


def _declaring_files(folder: Path) -> list[Path]:
    """With the requirements files that a setup.py, or a backend's dynamic dependencies, may read."""
    pyproject, scripts = pyproject_in(folder), [folder / "setup.py", folder / "setup.cfg"]
    dynamic = pyproject.get("tool", {}).get("setuptools", {}).get("dynamic", {})
    tables = [dynamic.get("dependencies", {}), *dynamic.get("optional-dependencies", {}).values()]
    named = (table.get("file", []) for table in tables)
    files = [folder / name for names in named for name in ([names] if isinstance(names, str) else names)]
    if any(map(Path.is_file, scripts)) or "dependencies" in pyproject.get("project", {}).get("dynamic", []):
        files += sorted([*folder.glob("requirements*.txt"), *folder.glob("requirements/*.txt")])
    return [file for file in scripts + files if file.is_file()]


def _declared_by(folder: Path) -> object:
    """Whatever of a folder's package can change its dependencies."""
    pyproject = pyproject_in(folder)
    tools = pyproject.get("tool", {})
    stated = [pyproject.get("project", {}).get(key) for key in ("dependencies", "optional-dependencies")]
    stated += [tools.get("poetry", {}).get(key) for key in ("dependencies", "extras")]
    texts = [file.read_bytes().replace(b"\r\n", b"\n").hex() for file in _declaring_files(folder)]
    return [stated, tools.get("uv", {}).get("sources"), texts]


class RequirementsLock:
    def __init__(
        self, project: Project, path: Path, record: Record, complete: Callable[[list[Package], Target], Selection]
    ) -> None:
        self.path, self._project, self._complete = path, project, complete
        if project.settings["groups"] != ["main"] or project.settings["extras"]:
            raise UserError(
                f"{project.file}: `groups` and `extras` mean nothing to {path.name}. "
                "Write `-e .[EXTRA]` or `-r FILE` in that file instead."
            )
        self.requirements = read_requirements(path, project.folder)
        self.pythons = python_range([declared_pythons(project)], project.file)
        self._recorded = (record.python or {}).get("requirements")
        self._resolved: Document | None = None
        self._uses_pips_index = False
        self.packages: list[Package] = (record.python or {}).get("packages", []) + [
            {"name": own["name"], "version": None, "file": None, "sha256": None, "subdirectory": "."}
            | {"origin": {"kind": "folder", "path": own["path"]}, "editable": True}
            for own in (record.python or {}).get("own", [])
        ]

    def _folders(self) -> list[Path]:
        paths = sorted(each["origin"]["path"] for each in self.packages if each["origin"]["kind"] == "folder")
        return [self._project.folder / path for path in paths]

    def declaring_files(self) -> list[Path]:
        """Those of its folders' packages. A setup.py may read yet others, which only resolving again would show."""
        return [file for folder in self._folders() for file in _declaring_files(folder)]

    def digest(self, python: str) -> str:
        return digest_of([python, self.requirements.lines, list(map(_declared_by, self._folders()))])

    def is_current(self, python: str) -> bool:
        return bool(self._recorded == self.digest(python))

    def _with_listed_hashes(self, entry: Table) -> Table:
        """As pip does, take only a file whose hash the requirements list, if they list any."""
        if not (listed := self.requirements.hashes.get(entry["name"])):
            return entry

        def is_listed(file: Table) -> bool:
            return file.get("hashes", {}).get("sha256", min(listed)) in listed

        kept = {key: value for key, value in entry.items() if key not in ("sdist", "archive") or is_listed(value)}
        kept["wheels"] = list(filter(is_listed, entry.get("wheels", [])))
        if not (kept["wheels"] or kept.keys() & {"sdist", "archive"}):
            raise UserError(
                f"{self.path}: no file of {entry['name']} {entry.get('version')} for this image has a hash that it "
                "lists. If you trust the index's files, renew the hashes."
            )
        return kept

    def check_hashes(self, packages: list[Package]) -> None:
        """For files whose index gave no hash, once `rayflake lock` has computed one."""
        for package in packages:
            if package["sha256"] not in self.requirements.hashes.get(package["name"], [package["sha256"]]):
                raise UserError(f"{package['file']} has a hash that {self.path} doesn't list. If you trust it, add it.")

    def resolve(self, target: Target, pinned: Sequence[Package]) -> None:
        # Imported late: only `rayflake lock` gets here.
        from rayflake.project.locks.uv_compile import compile_requirements, pips_indexes

        project = self._project
        elsewhere = sources_of(project).keys() - self.requirements.by_name
        refuse_ignored_sources(project, self.path.name, kept=elsewhere)
        print("Resolving the Python packages", file=sys.stderr)
        variables = pips_indexes(project)
        if any(option.startswith("--index-url") for option in self.requirements.index_options):
            variables.pop("UV_INDEX_URL", None)
        self._uses_pips_index = bool(variables) and not self.requirements.index_options
        failure = f"uv could not resolve {self.path} for {target}."
        found = compile_requirements(
            project, self.path, target, options=[], variables=variables, pinned=pinned, failure=failure
        )
        entries = [self._with_listed_hashes(entry) for entry in found.table.get("packages", [])]
        self._resolved = replace(found, table=found.table | {"packages": entries})

    def select(self, target: Target) -> Selection:
        if self._resolved is not None:
            from rayflake.project.locks.uv_compile import from_pips_index

            direct = {entry["name"] for entry in self._resolved.table["packages"] if "archive" in entry}
            self.packages = [
                from_pips_index(package) if self._uses_pips_index and package["name"] not in direct else package
                for package in self._resolved.select(target)
            ]
        elif not self.is_current(target.python):
            state = "has changed since it was locked" if self._recorded else "names no exact files"
            raise UserError(f"{self.path} {state}. Run `rayflake lock`, which records them in rayflake.lock.")
        if unmet := unmet_dependency(self._project, self.packages, target):
            print(
                f"warning: {self.path.name} rules, and doesn't give {unmet}, which pyproject.toml asks for. Add "
                '`-e .` to it, or set lock = "uv.lock" under [tool.rayflake].',
                file=sys.stderr,
            )
        return self._complete(self.packages, target)
