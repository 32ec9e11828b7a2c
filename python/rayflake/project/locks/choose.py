"""Which of a folder's locks rules, and its reader."""

import sys
from functools import partial
from pathlib import Path

from rayflake.project.locks.completion import complete
from rayflake.project.locks.package import Lock
from rayflake.project.locks.poetry import PoetryLock
from rayflake.project.locks.pylock import Pylock
from rayflake.project.locks.record import Record
from rayflake.project.locks.uv import UvLock, workspace_root
from rayflake.project.locks.uv_sources import sources_of
from rayflake.project.settings import Project
from rayflake.project.target import PYTHONS, Target
from rayflake_core.errors import UserError

POETRY, UV, PYLOCK, REQUIREMENTS = "poetry.lock", "uv.lock", "pylock.toml", "requirements.txt"


def kind_of(name: str) -> str:
    return name if name in (POETRY, UV) else PYLOCK if name.endswith(".toml") else REQUIREMENTS


def open_lock(project: Project, name: str, record: Record) -> Lock:
    path, completed = project.folder / name, partial(complete, project, record)
    if name == POETRY:
        return PoetryLock(project, record)
    if name == UV:
        return UvLock(project, completed)
    if kind_of(name) == PYLOCK:
        return Pylock(project, path, completed)
    # Imported late: pip's parser is slow to load.
    from rayflake.project.locks.requirements import RequirementsLock

    return RequirementsLock(project, path, record, completed)


def pin_files(project: Project, name: str) -> list[Path]:
    """Where a Python version may be pinned. Poetry reads no such file."""
    folders = [] if name == POETRY else [project.folder, workspace_root(project)]
    return [folder / ".python-version" for folder in folders]


def locks_in(project: Project) -> list[str]:
    places = {POETRY: project.folder, UV: workspace_root(project), PYLOCK: project.folder}
    return [name for name, folder in places.items() if (folder / name).exists()]


def _agree(project: Project, names: list[str], record: Record) -> bool:
    """Whether the locks give the same versions, as one that was exported from the other does."""
    try:
        locks = [open_lock(project, name, record) for name in names]
        pythons = (version for release in PYTHONS for version in reversed(locks[0].pythons.patches_of(release)))
        target = Target(next(pythons, f"{PYTHONS[0]}.0"), "2.39")
        pins = [{(each["name"], each["version"]) for each in lock.select(target).packages} for lock in locks]
    except UserError:
        return False
    return all(each == pins[0] for each in pins)


def _without_a_lock(project: Project) -> str:
    poetry, tools = project.tool("poetry"), project.pyproject.get("tool", {})
    # Poetry and pip would take these from the public index.
    if sources_of(project) and not poetry.keys() & {"dependencies", "group", "source"}:
        return UV
    if "poetry" in tools:
        return POETRY
    if (project.folder / REQUIREMENTS).exists():
        return REQUIREMENTS
    is_member = workspace_root(project) != project.folder
    return UV if "uv" in tools or "dependency-groups" in project.pyproject or is_member else POETRY


def choose_lock(project: Project, record: Record) -> str:
    """The name of the lock that rules, or that `rayflake lock` would write. A requirements file yields to any lock."""
    if project.settings["lock"]:
        return str(project.settings["lock"])
    found = locks_in(project)
    if len(found) < 2:
        return found[0] if found else _without_a_lock(project)
    choice = f'Name one in {project.file}, as lock = "{found[0]}" under [tool.rayflake]'
    # Format 1 was written when poetry.lock was the only lock that counted.
    if POETRY in found and (record.version == 1 or record.lock == POETRY):
        print(f"warning: poetry.lock rules, and {found[1]} is not read. {choice}.", file=sys.stderr)
    elif not _agree(project, found, record):
        raise UserError(f"{project.folder} has {' and '.join(found)}, which disagree. {choice}, or delete the other.")
    return found[0]
