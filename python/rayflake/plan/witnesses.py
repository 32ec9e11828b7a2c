"""The files that a plan follows from. While they stay as they are, so does the plan, and no tool need be asked."""

import glob
import hashlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from rayflake.model.project import Project
from rayflake.model.reading import digest_of

_LOCKS = ("uv.lock", "poetry.lock", "pylock*.toml", "rayflake.lock", "*requirements*.txt")
# What may say something of a package's dependencies, its Python or its build.
_OF_A_PACKAGE = (
    *("pyproject.toml", "uv.toml", "poetry.toml", ".python-version", ".python-versions"),
    *(
        "setup.py",
        "setup.cfg",
        "hatch.toml",
        "pdm_build.py",
        "Cargo.lock",
        "PKG-INFO",
        "requirements*.txt",
        "requirements/*.txt",
    ),
)


def _patterns_in(project: Project, folders: Iterable[Path], names: Sequence[str]) -> set[str]:
    starts = (glob.escape(os.path.relpath(folder, project.folder)) for folder in folders)
    return {f"{start}/{name}" for start in starts for name in names}


def usual_witnesses(project: Project) -> list[str]:
    """Those that are known with no lock read. They are patterns, from the project's folder."""
    root = project.workspace.root
    folders = [each for each in (project.folder, *project.folder.parents) if each.is_relative_to(root)]
    members = [f"{pattern}/pyproject.toml" for pattern in project.workspace.uv.workspace.members]
    return sorted(_patterns_in(project, folders, _LOCKS + _OF_A_PACKAGE) | _patterns_in(project, [root], members))


def further_witnesses(project: Project, places: Sequence[Path]) -> list[str]:
    """For the files and the packages' folders that a lock has led to."""
    folders, files = ([each for each in places if each.is_dir() is kind] for kind in (True, False))
    named = {glob.escape(os.path.relpath(file, project.folder)) for file in files}
    return sorted((_patterns_in(project, folders, _OF_A_PACKAGE) | named).difference(usual_witnesses(project)))


def files_for(project: Project, patterns: Iterable[str]) -> dict[str, Path]:
    names = {name for each in patterns for name in glob.glob(each, root_dir=project.folder, recursive=True)}  # noqa: PTH207
    return {name: project.folder / name for name in sorted(names) if (project.folder / name).is_file()}


def digest_of_files(project: Project, patterns: Iterable[str]) -> str:
    def hashed(file: Path) -> str:
        with file.open("rb") as content:
            return hashlib.file_digest(content, "sha256").hexdigest()

    # Where a link leads counts too.
    files = files_for(project, patterns).items()
    return digest_of({name: [hashed(file), os.path.relpath(file.resolve(), project.folder)] for name, file in files})
