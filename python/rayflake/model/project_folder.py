"""Finding the project that a folder lies in."""

import re
import stat
from collections.abc import Iterator
from pathlib import Path


def has_setup_script(folder: Path) -> bool:
    """A setup.py may as well be a script that fetches a data set."""
    script = folder / "setup.py"
    return script.is_file() and bool(re.search(rb"setuptools|distutils|skbuild", script.read_bytes()))


def is_project(folder: Path) -> bool:
    names = ("pyproject.toml", "requirements.txt", "pylock.toml")
    return any((folder / name).is_file() for name in names) or has_setup_script(folder)


def _folders_above(start: Path) -> Iterator[Path]:
    """Up to the root of the git repository. A stray file in the home folder, or in one like /tmp, makes no project."""
    home = Path.home().resolve()
    for below, folder in zip([start, *start.parents], start.parents, strict=False):
        if (below / ".git").exists() or folder.stat().st_mode & stat.S_ISVTX:
            return
        if folder == home and not (folder / ".git").exists():
            return
        yield folder


def marked_project(start: Path) -> Path | None:
    """The nearest folder, at or above `start`, that has more of a project than a requirements file, as docs/ may."""
    start = start.resolve()
    marks = ("pyproject.toml", "pylock.toml", "rayflake.lock", ".rayflake")
    folders = (start, *_folders_above(start))
    return next((folder for folder in folders if any((folder / name).exists() for name in marks)), None)


def find_project_folder(start: Path) -> Path:
    """`start` if it is a project, else the project that it lies in, else `start` again."""
    start = start.resolve()
    if is_project(start):
        return start
    return marked_project(start) or [start, *filter(is_project, _folders_above(start))][-1]
