"""Finding the project that a folder lies in."""

import stat
from collections.abc import Iterator
from pathlib import Path


def is_project(folder: Path) -> bool:
    return any((folder / name).is_file() for name in ("pyproject.toml", "requirements.txt", "pylock.toml"))


def _folders_above(start: Path) -> Iterator[Path]:
    """Up to the root of the git repository. A stray file in the home folder, or in one like /tmp, makes no project."""
    home = Path.home().resolve()
    for below, folder in zip([start, *start.parents], start.parents, strict=False):
        if (below / ".git").exists() or folder.stat().st_mode & stat.S_ISVTX:
            return
        if folder == home and not (folder / ".git").exists():
            return
        yield folder


def find_project_folder(start: Path) -> Path:
    """`start` if it is a project, else the project that it lies in, else `start` again."""
    start = start.resolve()
    if is_project(start):
        return start
    above = list(filter(is_project, _folders_above(start)))
    # A requirements file alone, as in docs/, yields to any project further up.
    marks = ("pyproject.toml", "pylock.toml", "rayflake.lock")
    marked = (folder for folder in above if any((folder / name).is_file() for name in marks))
    return next(marked, above[-1] if above else start)
