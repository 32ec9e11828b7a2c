"""The images that `rayflake run` has put into an engine: their names, and their removal."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from rayflake.files import state_home
from rayflake.run.engine import Engine, installed_engines
from rayflake_core.errors import UserError


def _id_of(folder: Path) -> str:
    return hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]


def repository_of(folder: Path) -> str:
    return f"localhost/rayflake-run/{_id_of(folder)}"


def _known_projects(engine: Engine) -> Path:
    """Holds a link to each project's folder. A name in the engine cannot tell that its project is gone."""
    return state_home() / "run" / engine.program


def _remove_all(engine: Engine, folder: Path, but: str = "") -> list[str]:
    return [name for name in engine.images_in(repository_of(folder)) if name != but and engine.remove(name)]


def remove_superseded(engine: Engine, folder: Path, current: str) -> None:
    """The project's other images, and those of projects that were moved or deleted."""
    _remove_all(engine, folder, but=current)
    links = _known_projects(engine)
    # A home that cannot be written is no reason not to run.
    with suppress(OSError):
        links.mkdir(parents=True, exist_ok=True)
        for link in (link for link in links.iterdir() if not link.exists()):
            _remove_all(engine, link.readlink())
            if not engine.images_in(repository_of(link.readlink())):
                link.unlink()
        (links / _id_of(folder)).symlink_to(folder)


def remove_loaded_images(folder: Path) -> list[str]:
    """Of one project, from every engine that answers. Returns their names. One that a container uses stays."""
    removed = []
    for engine in installed_engines():
        with suppress(UserError):
            removed += _remove_all(engine, folder.resolve())
    return removed
