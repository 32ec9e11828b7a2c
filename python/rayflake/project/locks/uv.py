"""uv.lock, through uv itself: uv says what it would install, and checks that the lock is current."""

import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from rayflake.project.locks.host_python import python_for
from rayflake.project.locks.package import RESTORE, Package, Selection
from rayflake.project.locks.pylock import UNKNOWN_HASH, Document, declared_pythons, python_range
from rayflake.project.locks.uv_tool import output_of, query_only_python, run_uv, settings_in, words_of
from rayflake.project.settings import Project, pyproject_in, read_text
from rayflake.project.target import PythonRange, Target
from rayflake_core.errors import UserError
from rayflake_core.names import normalize_name

FILE_NAME = "uv.lock"
_IS_STALE = re.compile("Resolving despite existing lockfile|Ignoring existing lockfile|needs to be updated")
_FILE_WITHOUT_HASH = re.compile(r'(?m)^(?!.*hash = ")((?:sdist = | +)\{ (url|path) = ".*) \}(,?)$')
_NEEDS_A_BUILD = re.compile("Failed to (build|generate package metadata|download)")


def workspace_root(project: Project) -> Path:
    """The project's own folder, unless it is a member of a workspace above it."""
    if "workspace" in project.tool("uv"):
        return project.folder
    above = next((folder for folder in project.folder.parents if (folder / "pyproject.toml").is_file()), None)
    if above is None:
        return project.folder
    try:
        workspace = pyproject_in(above).get("tool", {}).get("uv", {}).get("workspace", {})
    except UserError:
        return project.folder
    place = PurePosixPath("/", project.folder.relative_to(above))

    def is_among(key: str) -> bool:
        return any(place.match(f"/{pattern}") for pattern in workspace.get(key, []))

    return above if is_among("members") and not is_among("exclude") else project.folder


@contextmanager
def _with_every_hash(root: Path, lock: str) -> Iterator[Path]:
    """A workspace to export from. uv would download each file that has no hash, for every platform, to compute one."""
    if not any(found[2] == "url" for found in _FILE_WITHOUT_HASH.finditer(lock)):
        yield root
        return
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, FILE_NAME).write_text(
            _FILE_WITHOUT_HASH.sub(rf'\1, hash = "sha256:{UNKNOWN_HASH}" }}\3', lock), "utf-8"
        )
        for member in {".", *re.findall(r'(?m)^source = \{ (?:editable|virtual) = "(?![./])(.*)" \}', lock)}:
            if ".." not in member and (root / member / "pyproject.toml").is_file():
                Path(scratch, member).mkdir(parents=True, exist_ok=True)
                shutil.copyfile(root / member / "pyproject.toml", Path(scratch, member, "pyproject.toml"))
        yield Path(scratch)


def _compare(root: Path, pythons: PythonRange) -> subprocess.CompletedProcess[str]:
    """Has uv compare its lock with the project. It uses no cache, so that the answer is the same on every machine."""
    # The oldest: for a project that states no range, uv locks for its own Python and every later one.
    oldest = next((version for minor in range(8, 20) for version in pythons.patches_of(f"3.{minor}")), None)
    if oldest is None:
        return subprocess.CompletedProcess([], 1, "", "needs to be updated: its Pythons are not the project's")
    with query_only_python(oldest) as (python, variables):
        options = ["--check", "--offline", "--no-cache", "--verbose", f"--python={python}"]
        return run_uv("lock", *options, cwd=root, variables=variables)


def _pythons_of(project: Project, lock: str, path: Path) -> PythonRange:
    stated = re.search(r'(?m)^requires-python = "(.*)"', lock)
    return python_range([declared_pythons(project), stated and stated[1]], path)


def renew(project: Project, pythons: list[str], update: Collection[str], *, update_all: bool) -> None:
    root = workspace_root(project)
    if (path := root / FILE_NAME).exists() and not (update or update_all):
        allowed = _pythons_of(project, read_text(path, if_missing=""), path)
        if _compare(root, allowed).returncode == 0:
            return
    print("Resolving the Python packages", file=sys.stderr)
    options = ["--upgrade"] if update_all else [f"--upgrade-package={name}" for name in update]
    python = python_for(pythons, root)
    output_of("lock", f"--python={python}", *options, cwd=root, failure=f"uv could not lock {project.file}.")


class UvLock:
    def __init__(self, project: Project, complete: Callable[[list[Package], Target], Selection]) -> None:
        self._project, self._complete = project, complete
        self._root = workspace_root(project)
        self.path = self._root / FILE_NAME
        self._text = read_text(self.path, if_missing="Run `rayflake lock`, or `uv lock`.")
        self.pythons = _pythons_of(project, self._text, self.path)
        self._exported: Document | None = None
        self._check_current()

    def _check_current(self) -> None:
        result = _compare(self._root, self.pythons)
        if result.returncode and _IS_STALE.search(result.stderr):
            raise UserError(
                f"{self.path} is stale: the project, or uv's settings, changed since it was written. "
                "Run `rayflake lock`, or `uv lock`."
            )
        # A package with dynamic dependencies can be compared only by running its code.
        if result.returncode and not _NEEDS_A_BUILD.search(words_of(result)):
            fix = RESTORE if FILE_NAME in words_of(result) else "Mend what it names."
            raise UserError(f"{self.path} is of no use as it stands. {fix}\nuv said: {words_of(result)}")

    def _export(self) -> Document:
        project, settings = self._project, self._project.settings
        groups = [group for group in settings["groups"] if group != "main"]
        flag = "--group" if "main" in settings["groups"] else "--only-group"
        options = [f"{flag}={group}" for group in groups] + [f"--extra={extra}" for extra in settings["extras"]]
        if self._root != project.folder:
            options.append(f"--package={project.pyproject.get('project', {}).get('name')}")
        failure = f"{self.path} cannot give the `groups` and `extras` that {project.file} names. Choose others."
        command = ["export", "--frozen", "--offline", "--no-cache", "--format=pylock.toml", "--no-default-groups"]
        with _with_every_hash(self._root, self._text) as workspace:
            text = output_of(*command, *options, cwd=workspace, failure=failure)
        return Document(tomllib.loads(text), self._root, self.path, project)

    def select(self, target: Target) -> Selection:
        if self._exported is None:
            self._exported = self._export()
        settings = settings_in(self._root)
        from_source = {normalize_name(name) for name in settings.get("no-binary-package", [])}
        packages = self._exported.select(
            target, prefer_sdist_predicate=lambda name: settings.get("no-binary", False) or name in from_source
        )
        return self._complete(packages, target)
