"""Why a package that is locked at a path is not there."""

import re
from pathlib import Path

from rayflake.model.package import Package
from rayflake.model.project import Project
from rayflake_core.errors import UserError


def unfetched_submodules(folder: Path) -> list[Path]:
    """Of the repositories around a folder."""
    found = []
    for above in (folder, *folder.parents):
        if (file := above / ".gitmodules").is_file():
            paths = re.findall(r'(?m)^\s*path\s*=\s*"?(.*?)"?\s*$', file.read_text(errors="replace"))
            found += [above / path for path in paths if not any((above / path).glob("*"))]
    return found


def submodule_advice(submodule: Path) -> str:
    return f"the git submodule {submodule} is not checked out. Run `git submodule update --init --recursive`."


def require_path(project: Project, package: Package) -> Path:
    """The file or folder of a package that has a `path`."""
    place = (project.folder / str(package.path)).resolve()
    if not (place.is_file() or any(place.glob("*"))):
        for submodule in (each for each in unfetched_submodules(place) if place.is_relative_to(each)):
            raise UserError(f"{package.name} is locked at {package.path}, and {submodule_advice(submodule)}")
        state = "is empty" if place.exists() else "does not exist"
        raise UserError(f"{package.name} is locked at {package.path}, which {state}. Put it back.")
    return place
