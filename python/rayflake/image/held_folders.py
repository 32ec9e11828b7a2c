"""Folders that last while a process holds them. What a killed process leaves, the next one removes."""

import fcntl
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_LOCK, _FINISHED = "lock", "finished"
_SCRATCH = "rayflake-build-"


def _hold(lock: Path) -> int:
    descriptor = os.open(lock, os.O_RDONLY)
    fcntl.flock(descriptor, fcntl.LOCK_SH)
    return descriptor


def _make(parent: Path, prefix: str) -> tuple[Path, int]:
    folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
    # The lock gets its name only once it is held.
    (new := folder / f"{_LOCK}.new").touch()
    descriptor = _hold(new)
    new.rename(folder / _LOCK)
    return folder, descriptor


def new_folder(parent: Path, prefix: str) -> Path:
    """It is held until the process ends."""
    return _make(parent, prefix)[0]


def mark_finished(folder: Path) -> None:
    (folder / _FINISHED).touch()


def finished_folder(parent: Path, prefix: str) -> Path | None:
    """One that some process has finished. It is held until this one ends."""
    for folder in parent.glob(f"{prefix}*"):
        with suppress(OSError):
            descriptor = _hold(folder / _LOCK)
            if (folder / _FINISHED).exists():
                return folder
            os.close(descriptor)
    return None


def _empty(folder: Path, but_for: str = "") -> None:
    for entry in [each for each in os.scandir(folder) if each.name != but_for]:
        with suppress(OSError):
            if entry.is_dir(follow_symlinks=False):
                # A step may leave a folder that even its owner cannot change.
                (below := Path(entry)).chmod(0o700)
                _empty(below)
                below.rmdir()
            else:
                Path(entry).unlink()


def remove_folder(folder: Path) -> None:
    """The lock goes last, since a folder without one is taken for a new one, and no later process would remove it."""
    with suppress(OSError):
        (folder / _FINISHED).unlink(missing_ok=True)
        _empty(folder, but_for=_LOCK)
        if [each.name for each in folder.iterdir()] == [_LOCK]:
            (folder / _LOCK).unlink()
            folder.rmdir()


def remove_unheld(folders: Iterable[Path], is_wanted: Callable[[Path], bool] = lambda _: False) -> None:
    for folder in folders:
        with suppress(OSError), (folder / _LOCK).open("r+b") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not is_wanted(folder):
                remove_folder(folder)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Its links keep store paths from the garbage collector, so none may be left for good."""
    top = Path(tempfile.gettempdir())
    with suppress(OSError):
        remove_unheld(each for each in top.glob(f"{_SCRATCH}*") if each.lstat().st_uid == os.geteuid())
    folder, descriptor = _make(top, _SCRATCH)
    try:
        yield folder
    finally:
        remove_folder(folder)
        os.close(descriptor)
