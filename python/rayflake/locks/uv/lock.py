"""uv.lock, through uv itself: it says what `uv sync --frozen --no-dev` would install."""

import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

from rayflake.locks.completion import selection_of
from rayflake.locks.local_paths import submodule_advice, unfetched_submodules
from rayflake.locks.names import UV
from rayflake.locks.own_layout import computes_its_needs
from rayflake.locks.pip.indexes import Indexes, pips_indexes, uv_has_indexes
from rayflake.locks.pip.internals import PUBLIC_INDEX
from rayflake.locks.pylock import UNKNOWN_HASH, Document
from rayflake.locks.pythons import possible_pythons, python_range
from rayflake.locks.selection import RESTORE, Selection
from rayflake.locks.uv.compile import asking_again
from rayflake.locks.uv.freshness import is_stale
from rayflake.locks.uv.host_python import python_for
from rayflake.locks.uv.release import uv_for
from rayflake.locks.uv.stated import files_of_dependencies, first_unmet
from rayflake.locks.uv.tool import output_of, run_uv, words_of
from rayflake.model.package import without_logins
from rayflake.model.project import PYPROJECT, Project
from rayflake.model.project_folder import is_project
from rayflake.model.reading import Table, parse_toml, read_text, toml_if_there
from rayflake.model.target import Target
from rayflake_core.errors import UserError

_FILE_WITHOUT_HASH = re.compile(r'(?m)^(?!.*hash = ")((?:sdist = | +)\{ (url|path) = ".*) \}(,?)$')
_FOLDER = re.compile(r'(?m)^name = "(.*)"\n(?:version = .*\n)?source = \{ (?:editable|virtual|directory) = "(.*)" \}')
_MAY_BE_A_TOKEN = re.compile(r"/(?=[^/]*\d)(?=[^/]*[A-Za-z])[A-Za-z0-9]{16,}(/|$)")
_EXPORT = ("export", "--frozen", "--offline", "--no-cache")


def _refuse_for_submodule(project: Project, said: str) -> None:
    for submodule in (each for each in unfetched_submodules(project.workspace.root) if each.name in said):
        raise UserError(f"uv cannot read {project.file}'s dependencies, since {submodule_advice(submodule)}")


class UvLock:
    name = UV

    def __init__(self, project: Project) -> None:
        self._project, self._root = project, project.workspace.root
        self.path = self._root / UV
        self._text = read_text(self.path)
        stated = re.search(r'(?m)^requires-python = "(.*)"', self._text)
        self.pythons = python_range([project.requires_python, stated and stated[1]], self.path)
        # Each package's name, and its path from the root.
        self.folders: list[tuple[str, str]] = _FOLDER.findall(self._text)
        self._indexes = sorted(
            {each.rstrip("/") for each in re.findall(r'(?m)^source = \{ registry = "(.*)"', self._text)}
        )
        folders = [(self._root / folder).resolve() for _, folder in self.folders]
        self.places = [self.path, *folders]
        # Once, since it may have to be downloaded.
        uv_for(project)
        with ThreadPoolExecutor() as beside:
            checking = beside.submit(is_stale, project, self.pythons, folders, self._indexes_from_pip())
            # Its fault comes up again where the packages are asked for.
            with suppress(UserError):
                _ = self._exported
        verdict = checking.result()
        self.is_surely_current, self._is_unjudged = verdict is False, verdict is None
        if self._is_unjudged:
            self.places += (file for folder in folders for file in files_of_dependencies(folder))
        cause = "the project, or uv's settings, changed since it was written"
        self.stale = f"{self.path} is stale: {cause}. Run `rayflake lock`, or `uv lock`." if verdict else None

    def computing(self) -> list[str]:
        """The packages that keep uv from judging the lock offline. The image need not hold them."""
        folders = ((name, self._root / path) for name, path in self.folders)
        there = ((name, folder) for name, folder in folders if is_project(folder))
        return sorted({name for name, folder in there if computes_its_needs(toml_if_there(folder / PYPROJECT))})

    def _indexes_from_pip(self) -> Indexes:
        """Where uv has none of its own, the lock's may be pip's on the machine that made it."""
        if uv_has_indexes(self._project):
            return Indexes()
        local = [str(place) for each in self._indexes if "://" not in each and (place := self._root / each).exists()]
        return Indexes(extra=tuple(each for each in self._indexes if "://" in each), find_links=tuple(local))

    def keeps_to_the_public_index(self, pips: Indexes) -> bool:
        """Then its owners lock without pip's indexes, and it is not moved to this machine's."""
        used = {each if "://" in each else str((self._root / each).resolve()) for each in self._indexes}
        return PUBLIC_INDEX.rstrip("/") in used and used.isdisjoint(
            without_logins(each).rstrip("/") for each in pips.addresses
        )

    @contextmanager
    def _with_every_hash(self) -> Iterator[Path]:
        """A workspace to export from. uv would download each file that has no hash, for every platform."""
        if not any(found[2] == "url" for found in _FILE_WITHOUT_HASH.finditer(self._text)):
            yield self._root
            return
        with tempfile.TemporaryDirectory() as scratch:
            hashed = _FILE_WITHOUT_HASH.sub(rf'\1, hash = "sha256:{UNKNOWN_HASH}" }}\3', self._text)
            Path(scratch, UV).write_text(hashed, "utf-8")
            for member in {".", *(folder for _, folder in self.folders)}:
                if ".." not in member and member[0] != "/" and (self._root / member / PYPROJECT).is_file():
                    Path(scratch, member).mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(self._root / member / PYPROJECT, Path(scratch, member, PYPROJECT))
            yield Path(scratch)

    @property
    def _member(self) -> list[str]:
        return [] if self._root == self._project.folder else [f"--package={self._project.description.name}"]

    def _choices(self) -> list[str]:
        settings = self._project.settings
        extras = [f"--extra={extra}" for extra in settings.extras]
        if settings.groups is None:
            return ["--no-dev", *extras]
        flag = "--group" if "main" in settings.groups else "--only-group"
        return ["--no-default-groups", *(f"{flag}={group}" for group in settings.groups if group != "main"), *extras]

    @cached_property
    def _exported(self) -> Document:
        project = self._project
        with self._with_every_hash() as folder:
            result = run_uv(project, *_EXPORT, "--format=pylock.toml", *self._member, *self._choices(), cwd=folder)
        if result.returncode:
            _refuse_for_submodule(project, words_of(result))
        failure = f"{self.path} cannot give the `groups` and `extras` that {project.file} names. Choose others."
        return Document(tomllib.loads(output_of(result, failure)), self._root, self.path, project)

    @cached_property
    def _entries(self) -> list[Table]:
        return list(parse_toml(self._text, self.path, if_broken=RESTORE).get("package", []))

    def select(self, target: Target) -> Selection:
        packages = self._exported.select(target, wants_source_of=self._project.workspace.uv.wants_source_of)
        if self._is_unjudged and (unmet := first_unmet(self._project, self._entries, packages, target)):
            name, wanted = unmet
            raise UserError(
                f"{self.path} is stale: {name} asks for {wanted.name}{wanted.specifier}, and it has no such package. "
                "Run `rayflake lock`."
            )
        return selection_of(self._project, packages)

    def offers(self, package: str) -> tuple[list[str], list[str]]:
        if f'\nname = "{package}"\n' not in self._text:
            return [], []
        own: Table = next((entry for entry in self._entries if entry["name"] == self._project.description.name), {})

        def brings(option: str) -> bool:
            options = ["--format=requirements.txt", "--no-hashes", "--no-default-groups", *self._member, option]
            return bool(re.search(rf"(?m)^{package}(==| @)", run_uv(self._project, *_EXPORT, *options).stdout))

        groups = own.get("dev-dependencies") or self._project.pyproject.get("dependency-groups", {})
        return (
            [extra for extra in own.get("optional-dependencies", {}) if brings(f"--extra={extra}")],
            [group for group in groups if brings(f"--only-group={group}")],
        )


def _run_lock(project: Project, old: UvLock | None, options: list[str]) -> subprocess.CompletedProcess[str]:
    indexes = pips_indexes(project)
    if old and old.keeps_to_the_public_index(indexes):
        indexes = Indexes()
    if any(_MAY_BE_A_TOKEN.search(urlsplit(each).path) for each in indexes.addresses if "://" in each):
        raise UserError(
            "pip is set to an index whose path may hold a token, and uv would write that into uv.lock. If it holds "
            "none, set UV_DEFAULT_INDEX to it. If it does, move the token to the login, as in https://USER:TOKEN@host/."
        )
    allowed = python_range([project.requires_python, *project.workspace.members_pythons()], project.file)
    python = python_for(project, allowed.patches_of(possible_pythons(project, allowed, reads_pin=True)[0]))
    options = [*options, *asking_again(dict(old.folders) if old else ()), *indexes.options]
    return run_uv(project, "lock", f"--python={python}", *options, variables=indexes.variables)


def would_change(project: Project, old: UvLock) -> bool:
    """With a real Python and the index, so a setup.py runs."""
    result = _run_lock(project, old, ["--check"])
    if "needs to be updated" in result.stderr:
        return True
    output_of(result, f"uv could not check {old.path}.")
    return False


def renew(project: Project, update: Collection[str], *, update_all: bool) -> None:
    old = UvLock(project) if (project.workspace.root / UV).exists() else None
    if old and old.is_surely_current and not (update or update_all):
        return
    print("Resolving the Python packages", file=sys.stderr)
    result = _run_lock(project, old, ["--upgrade"] if update_all else [f"--upgrade-package={name}" for name in update])
    if result.returncode:
        _refuse_for_submodule(project, words_of(result))
    output_of(result, f"uv could not lock {project.file}.")
