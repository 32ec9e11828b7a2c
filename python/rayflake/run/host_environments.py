"""The project's virtual environments, which a container must neither use nor change.

Each run searches the whole project, since a new one may be anywhere. A folder is listed again only once it has changed,
so a data set costs one `stat` for each of its folders, however many files it has.
"""

import hashlib
import json
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from rayflake.files import write_atomically
from rayflake.model.project import STATE_FOLDER
from rayflake.run.additions import Mount
from rayflake_core.errors import UserError
from rayflake_node.generated_modules import WORKSPACE

# Of venv, virtualenv, uv and Poetry; and of conda and pixi.
_MARKS = ("pyvenv.cfg", "conda-meta")
_PARTS = (*_MARKS, "bin", "include", "lib")
# A folder with more is a data set with a folder for each sample, and is not searched.
MOST_SUBFOLDERS = 1000
# Some file systems count in whole seconds, so a change this recent may be followed by one with the same time.
_SETTLED_NS = 2 * 10**9


class _Listing(NamedTuple):
    changed: int
    is_environment: bool
    subfolders: list[str]


def _is_environment(path: str | Path) -> bool:
    return any(os.path.lexists(f"{path}/{mark}") for mark in _MARKS)


def _list(path: str, changed: int, *, is_top: bool) -> _Listing:
    is_environment = _is_environment(path)
    if is_environment and not is_top:
        return _Listing(changed, True, [])
    subfolders = []
    with os.scandir(path) as entries:
        for entry in entries:
            if entry.name != STATE_FOLDER and entry.is_dir(follow_symlinks=False):
                subfolders.append(entry.name)
                if len(subfolders) > MOST_SUBFOLDERS and not is_top:
                    return _Listing(changed, False, [])
    return _Listing(changed, is_environment, subfolders)


def _listings(project: Path, known: dict[str, _Listing], *, is_volume: bool) -> Iterator[tuple[str, _Listing]]:
    """By each folder's path, which starts with a dot for the project."""
    waiting = ["."]
    while waiting:
        name = waiting.pop()
        path = f"{project}/{name}"
        try:
            # Not the time of modification, which tar and rsync set back. A Path would double the cost.
            changed = os.stat(path).st_ctime_ns  # noqa: PTH116
            listing = known.get(name)
            if listing is None or listing.changed != changed:
                listing = _list(path, changed, is_top=name == "." and not is_volume)
        except OSError:
            # What is closed to the user is closed to the container.
            continue
        yield name, listing
        waiting += [f"{name}/{each}" for each in listing.subfolders]


def _recall(memory: Path) -> dict[str, _Listing]:
    try:
        # msgspec refuses a name that is not UTF-8.
        return {name: _Listing(*fields) for name, fields in json.loads(memory.read_bytes()).items()}
    except (OSError, ValueError, TypeError, AttributeError):
        return {}


def find_environments(project: Path, memory: Path, *, is_volume: bool = False) -> list[PurePosixPath]:
    """Relative to the project. `memory` is a file that makes the next search quick."""
    known, settled_by = _recall(memory), time.time_ns() - _SETTLED_NS
    found = dict(_listings(project, known, is_volume=is_volume))
    settled = {name: listing for name, listing in found.items() if listing.changed < settled_by}
    if settled != known:
        write_atomically(memory, json.dumps(settled).encode())
    return sorted(PurePosixPath(name) for name, listing in found.items() if listing.is_environment)


def shields(project: Path, volumes: Sequence[Mount], state: Path) -> list[Mount]:
    """Read-only mounts over the environments. Each lies on what exists, so the engine makes nothing in the project."""
    (empty := state / "empty").mkdir(exist_ok=True)
    if empty.stat().st_mode & 0o055 != 0o055:
        # Under sudo the container's user is not the folder's owner.
        empty.chmod(0o755)
    mounts = []
    for environment in find_environments(project, state / "folders.json"):
        if environment.parts:
            mounts.append(Mount(empty, f"{WORKSPACE}/{environment}", read_only=True))
        else:
            # After `python -m venv .` the user's own files may be among its parts, so they stay in sight.
            parts = [part for part in _PARTS if (project / part).exists() and not (project / part).is_symlink()]
            mounts += [Mount(project / part, f"{WORKSPACE}/{part}", read_only=True) for part in parts]
    of_volumes = [mount for volume in volumes for mount in _shields_in(volume, volumes, state)]
    return [mount for mount in mounts if _is_needed(mount, volumes)] + of_volumes


def _shields_in(volume: Mount, volumes: Sequence[Mount], state: Path) -> Iterator[Mount]:
    """They stay in sight, since the user asked for the folder. One that is a volume itself is theirs to change."""
    if volume.read_only or not volume.source.is_dir():
        return
    memory = state / f"folders-{hashlib.sha256(bytes(volume.source)).hexdigest()[:16]}.json"
    inner = [each.target for each in volumes if PurePosixPath(volume.target) in PurePosixPath(each.target).parents]
    for environment in find_environments(volume.source, memory, is_volume=True):
        place = volume.target / environment
        if environment.parts and not any(map(place.is_relative_to, inner)):
            yield Mount(volume.source / environment, str(place), read_only=True)


def links_to_environments(project: Path) -> dict[str, str]:
    """Those at the project's top, each with its target. No mount can hold a link in place: an engine follows it."""
    links = (each for each in project.iterdir() if each.is_symlink() and _is_environment(each))
    return {str(link): str(link.readlink()) for link in links}


def _is_needed(shield: Mount, volumes: Sequence[Mount]) -> bool:
    place = PurePosixPath(shield.target)
    if any(place.is_relative_to(volume.target) for volume in volumes):
        return False
    for volume in volumes:
        if PurePosixPath(volume.target).is_relative_to(place):
            raise UserError(
                f"--volume: {volume.target} is in a virtual environment of this machine, which the container cannot "
                f"use. Choose another target, or mount a folder at {place} itself."
            )
    return True
