"""The user's cache of layers, downloads and programs. Any number of builds may use it at once, or be killed.

An item is a folder that appears whole, by a rename, with a list of its files' hashes. Each process notes the items that
it uses in a folder that it holds, and no item goes while a live process has noted it.
"""

import atexit
import fcntl
import hashlib
import json
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from rayflake.files import write_atomically
from rayflake.image.held_folders import new_folder, remove_folder, remove_unheld
from rayflake_core.errors import UserError
from rayflake_core.layers.sources import sha256_in
from rayflake_core.trees import files_under

_BOUND, _USUAL_GB = "RAYFLAKE_CACHE_GB", "30"
_CONTENT, _CHECKS, _USES, _FILE = "content", "checks.json", "uses", "file"

# By each file's name: its size, its times and its inode, and then its SHA-256.
_Checks = dict[str, tuple[list[int], str]]


def _stamp_of(file: str | Path) -> list[int]:
    status = os.lstat(file)
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]


def _checks_of(item: Path) -> _Checks:
    checks: _Checks = json.loads((item / _CHECKS).read_bytes())
    return checks


def _is_sound(item: Path) -> bool:
    """A file whose stamp is as it was is trusted, as git trusts it. A cache that was restored is hashed once."""
    try:
        checks = _checks_of(item)
        touched = [name for name, (stamp, _) in checks.items() if _stamp_of(f"{item}/{_CONTENT}/{name}") != stamp]
        for name in touched:
            stamp = _stamp_of(file := item / _CONTENT / name)
            if sha256_in(file) != checks[name][1]:
                return False
            checks[name] = stamp, checks[name][1]
    except (OSError, ValueError, TypeError, AttributeError):
        return False
    if touched:
        # This only spares the next reader the hashing.
        with suppress(OSError):
            write_atomically(item / _CHECKS, json.dumps(checks).encode())
    return True


def _size_of(item: Path) -> int:
    try:
        return sum(stamp[0] for stamp, _ in _checks_of(item).values())
    except (OSError, ValueError, TypeError, AttributeError):
        return 0


def bound_in_bytes() -> int:
    if not (text := os.environ.get(_BOUND) or _USUAL_GB).replace(".", "", 1).isdecimal():
        raise UserError(f"{_BOUND} is {text!r}. Give it a number of gigabytes, such as {_USUAL_GB}.")
    return int(float(text) * 1e9)


class LocalCache:
    def __init__(self, folder: Path) -> None:
        self.folder, self._items = folder, folder / "items"
        self._own: Path | None = None
        self._starting = threading.Lock()
        self.has_grown = False

    @property
    def _own_folder(self) -> Path:
        """This process's. It is made late, so that a build that takes all from a registry needs no home folder."""
        with self._starting:
            if self._own is None or not self._own.exists():
                try:
                    for name in ("items", "projects", "work"):
                        (self.folder / name).mkdir(parents=True, exist_ok=True)
                    remove_unheld((self.folder / "work").iterdir())
                    self._own = new_folder(self.folder / "work", "")
                except PermissionError as error:
                    raise UserError(
                        f"rayflake keeps layers in {self.folder}, and may not write to {error.filename}. "
                        "Set XDG_CACHE_HOME to a folder of your own."
                    ) from None
                atexit.register(remove_folder, self._own)
            return self._own

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """On the cache's disk: the temporary folder may be in memory."""
        folder = Path(tempfile.mkdtemp(dir=self._own_folder))
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    @contextmanager
    def _locked(self, kind: int) -> Iterator[Path]:
        own = self._own_folder
        with (self.folder / "lock").open("a+b") as lock:
            fcntl.flock(lock, kind)
            yield own

    def _note(self, name: str) -> None:
        with self._locked(fcntl.LOCK_SH) as own, (own / _USES).open("a") as uses:
            uses.write(f"{name}\n")

    def _throw_away(self, item: Path) -> None:
        with self.scratch() as bin_, suppress(FileNotFoundError):
            item.rename(bin_ / "item")

    def get(self, name: str) -> Path | None:
        if not (item := self._items / name).exists():
            return None
        self._note(name)
        if not _is_sound(item):
            if item.exists():
                print(f"warning: {item} is damaged, and is made again.", file=sys.stderr)
            self._throw_away(item)
            return None
        os.utime(item)
        return item / _CONTENT

    def put(self, name: Callable[[], str], fill: Callable[[Path], Mapping[str, str] | None]) -> Path:
        """`fill` writes into a new folder, and returns the hashes that it knows. The name is asked for after that."""
        with self.scratch() as scratch:
            (content := scratch / "item" / _CONTENT).mkdir(parents=True)
            known = fill(content) or {}
            files = {str(file.relative_to(content)): file for file in files_under(content)}
            checks = {each: (_stamp_of(file), known.get(each) or sha256_in(file)) for each, file in files.items()}
            (content.parent / _CHECKS).write_text(json.dumps(checks))
            self._note(name())
            try:
                content.parent.rename(item := self._items / name())
            except OSError:
                # Another build was quicker, or an earlier one gave the same content.
                if not self.get(item.name):
                    content.parent.rename(item)
        self.has_grown = True
        return item / _CONTENT

    def names(self, start: str) -> list[str]:
        """Of the items that start so, the last used first."""
        used = {}
        for item in self._items.glob(f"{start}*"):
            with suppress(FileNotFoundError):
                used[item.name] = item.stat().st_mtime_ns
        return sorted(used, key=used.__getitem__, reverse=True)

    def keep_for(self, record: Path) -> None:
        """`record` is a project's file that lists, under `items`, those of its last build."""
        link = self._own_folder.parents[1] / "projects" / hashlib.sha256(os.fsencode(record)).hexdigest()
        with suppress(FileExistsError):
            link.symlink_to(record)

    def _of_projects(self, but_for: Path | None) -> set[str]:
        names = set()
        for link in (self.folder / "projects").iterdir():
            try:
                if not (but_for and link.readlink().is_relative_to(but_for)):
                    names.update(json.loads(link.read_bytes())["items"])
            except (OSError, ValueError, LookupError, TypeError):
                link.unlink(missing_ok=True)
        return names

    def _in_use(self) -> set[str]:
        remove_unheld((self.folder / "work").iterdir())
        names = set()
        for file in self.folder.glob(f"work/*/{_USES}"):
            with suppress(FileNotFoundError):
                names.update(file.read_text().split())
        return names

    def free(self, project: Path, *, dry_run: bool) -> tuple[int, int]:
        """All that neither a running build nor another project's last one uses. Returns the bytes freed, and left."""
        if not self._items.exists():
            return 0, 0
        with self._locked(fcntl.LOCK_EX):
            sizes = {name: _size_of(self._items / name) for name in self.names("")}
            unused = sizes.keys() - self._in_use() - self._of_projects(project)
            for name in () if dry_run else unused:
                self._throw_away(self._items / name)
        freed = sum(map(sizes.__getitem__, unused))
        return freed, sum(sizes.values()) - freed

    def trim(self) -> None:
        """To the bound. What no project's last build uses goes first, and the longest unused before the rest."""
        self.has_grown, bound = False, bound_in_bytes()
        sizes = {name: _size_of(self._items / name) for name in reversed(self.names(""))}
        if (excess := sum(sizes.values()) - bound) <= 0:
            return
        with self._locked(fcntl.LOCK_EX):
            in_use, of_projects = self._in_use(), self._of_projects(None)
            for name in sorted((name for name in sizes if name not in in_use), key=of_projects.__contains__):
                if excess > 0:
                    self._throw_away(self._items / name)
                    excess -= sizes[name]


@cache
def _cache_in(folder: Path) -> LocalCache:
    return LocalCache(folder)


def local_cache() -> LocalCache:
    return _cache_in(Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "rayflake/builds").absolute())


def cached_file(sha256: str) -> Path | None:
    folder = local_cache().get(f"download.{sha256}")
    return folder / _FILE if folder else None


def add_file(file: Path, sha256: str) -> Path:
    """Moves it into the cache. It lies on the cache's disk, and has that hash."""

    def move(folder: Path) -> dict[str, str]:
        file.rename(folder / _FILE)
        return {_FILE: sha256}

    return local_cache().put(lambda: f"download.{sha256}", move) / _FILE
