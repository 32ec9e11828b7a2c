"""Walking and copying folders in one fixed order."""

import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase, translate
from pathlib import Path


def files_under(root: Path) -> Iterator[Path]:
    """Every file and link below `root`, sorted. A link to a folder is not followed."""
    for entry in sorted(os.scandir(root), key=lambda entry: entry.name):
        if entry.is_dir(follow_symlinks=False):
            yield from files_under(Path(entry.path))
        else:
            yield Path(entry.path)


def make_room(path: Path) -> Path:
    """Prepares for a new file, so that of two packages that own it the later wins and no link is written through."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    return path


def plain_mode(mode: int) -> int:
    return 0o755 if mode & 0o100 else 0o644


def copy_file(source: Path, target: Path) -> None:
    shutil.copyfile(source, make_room(target), follow_symlinks=False)
    if not source.is_symlink():
        target.chmod(plain_mode(source.stat().st_mode))


def copy_tree(source: Path, target: Path) -> None:
    """Merges a read-only store path into a writable folder."""
    for file in files_under(source):
        copy_file(file, target / file.relative_to(source))


def _as_glob(pattern: str) -> str:
    return f"{'' if pattern.startswith('/') else '*'}/{pattern.strip('/')}/*"


def matching(path: str, patterns: Sequence[str]) -> list[str]:
    """The patterns that cover a path: those that match any run of its names or, after a slash, the first ones."""
    return [pattern for pattern in patterns if fnmatchcase(f"/{path}/", _as_glob(pattern))]


def covered_by(patterns: Sequence[str]) -> Callable[[str], bool]:
    """The same question for many paths."""
    joined = re.compile("|".join(translate(_as_glob(pattern)) for pattern in patterns) or "(?!)")
    return lambda path: bool(joined.match(f"/{path}/"))
