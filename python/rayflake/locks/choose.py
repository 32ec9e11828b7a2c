"""Which of a folder's locks rules."""

import sys
from pathlib import Path

from rayflake.locks.names import POETRY, PYLOCK, REQUIREMENTS, SETUP, UV, kind_of
from rayflake.locks.pip.lock import RequirementsLock
from rayflake.locks.poetry.lock import PoetryLock
from rayflake.locks.pylock import Pylock
from rayflake.locks.pythons import possible_pythons, python_range
from rayflake.locks.record import Record
from rayflake.locks.selection import AbsentLock, Lock
from rayflake.locks.uv.lock import UvLock
from rayflake.model.project import Project
from rayflake.model.target import GLIBCS, PYTHONS, Target
from rayflake_core.errors import UserError


def path_of(project: Project, name: str) -> Path:
    return project.workspace.root / name if name == UV else project.path(name)


def open_lock(project: Project, name: str, record: Record) -> Lock:
    if name in (POETRY, UV) and not (path := path_of(project, name)).exists():
        pythons = python_range([project.requires_python, project.workspace.requires_python], project.file)
        return AbsentLock(name, path, pythons, f"{path} does not exist. Run `rayflake lock`.")
    if name == POETRY:
        return PoetryLock(project)
    if name == UV:
        return UvLock(project)
    return Pylock(project, name) if kind_of(name) == PYLOCK else RequirementsLock(project, name, record.requirements)


def pythons_for(project: Project, lock: Lock, record: Record) -> list[str]:
    """The releases that the image may have. The first is the recorded one if that can stay, else the preferred."""
    # Poetry reads no .python-version.
    possible = possible_pythons(project, lock.pythons, reads_pin=lock.name != POETRY)
    return sorted(possible, key=lambda release: release != record.release_of("python"))


def locks_in(project: Project) -> list[str]:
    return [name for name in (POETRY, UV, PYLOCK) if path_of(project, name).exists()]


def _agree(project: Project, names: list[str], record: Record) -> bool:
    """Whether the locks give the same versions, as one that was exported from the other does."""
    try:
        locks = [open_lock(project, name, record) for name in names]
        pythons = (version for release in PYTHONS for version in reversed(locks[0].pythons.patches_of(release)))
        target = Target(next(pythons, f"{PYTHONS[0]}.0"), GLIBCS[-1])
        pins = [{(each.name, each.version) for each in lock.select(target).packages} for lock in locks]
    except UserError:
        return False
    return all(each == pins[0] for each in pins) and not any(lock.stale for lock in locks)


def _without_a_lock(project: Project) -> str:
    backend = project.pyproject.get("build-system", {}).get("build-backend", "")
    # Poetry and pip would take these from the public index.
    if project.workspace.uv.sources and not project.tool("poetry").keys() & {"dependencies", "group", "source"}:
        return UV
    if "poetry" in project.pyproject.get("tool", {}):
        return POETRY
    if project.path(REQUIREMENTS).exists():
        return REQUIREMENTS
    if project.is_package and "project" not in project.pyproject:
        return SETUP
    return POETRY if backend.startswith("poetry.") and "uv" not in project.pyproject.get("tool", {}) else UV


def choose_lock(project: Project, record: Record) -> str:
    """The name of the lock that rules, or that `rayflake lock` would write. A requirements file yields to any lock."""
    if project.settings.lock:
        return project.settings.lock
    found = locks_in(project)
    if len(found) < 2:
        return found[0] if found else _without_a_lock(project)
    ruling = str(record.lock) if record.lock in found else found[0]
    choice = f'Name one in {project.file}, as lock = "{ruling}" under [tool.rayflake]'
    if ruling == record.lock:
        others = " and ".join(name for name in found if name != ruling)
        print(f"warning: {ruling} rules, as rayflake.lock says, and {others} is not read. {choice}.", file=sys.stderr)
    elif not _agree(project, found, record):
        raise UserError(f"{project.folder} has {' and '.join(found)}, which disagree. {choice}, or delete the other.")
    return ruling
