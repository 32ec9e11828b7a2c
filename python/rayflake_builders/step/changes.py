"""What a command has added to a root, changed or deleted there, without what differs from one run to the next."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from rayflake_builders.step.leftovers import Leftovers, keeps_only_folders
from rayflake_core.audit.finding import printable
from rayflake_core.errors import BuildError
from rayflake_core.layers.limits import why_no_layer_holds
from rayflake_core.layers.tar import WHITEOUT, Entry, folders_above
from rayflake_core.trees import plain_mode

# The mode, the inode and the time of the last change.
Snapshot = dict[str, tuple[int, int, int]]


def _walk(root: Path, is_leftover: Leftovers, folder: str = "") -> Iterator[tuple[str, os.stat_result]]:
    for entry in os.scandir(f"{root}{folder}"):
        path, is_folder = f"{folder}/{entry.name}", entry.is_dir(follow_symlinks=False)
        if is_folder and not os.access(entry, os.R_OK | os.X_OK):
            Path(entry).chmod(0o755)
        if not is_leftover(path, is_folder=is_folder):
            yield path, entry.stat(follow_symlinks=False)
            if is_folder:
                yield from _walk(root, is_leftover, path)


def snapshot(root: Path, is_leftover: Leftovers) -> Snapshot:
    return {path: (status.st_mode, status.st_ino, status.st_ctime_ns) for path, status in _walk(root, is_leftover)}


def _why_not_held(file: str, path: str, mode: int) -> str | None:
    if stat.S_ISREG(mode) and mode & (stat.S_ISUID | stat.S_ISGID):
        return "is setuid or setgid, which no file of an image may be (`chmod ug-s` takes that away)"
    if stat.S_ISREG(mode) and "security.capability" in os.listxattr(file):
        return "has capabilities, which an image's files cannot have"
    return why_no_layer_holds(path, mode)


def changes(
    step: str, root: Path, before: Snapshot, after: Snapshot, user: str, users_folders: list[str]
) -> dict[str, Entry]:
    """Everyone may read what is new, since the image runs as another user. `user` owns it in the `users_folders`."""

    def was_folder(path: str) -> bool:
        return path in before and stat.S_ISDIR(before[path][0])

    def entry(path: str) -> Entry:
        mode, file = after[path][0], Path(f"{root}{path}")
        is_users = any(f"{path}/".startswith(f"{folder}/") for folder in users_folders)
        ids = user if is_users else "0:0"
        if not stat.S_ISDIR(mode):
            if stat.S_ISREG(mode) and not os.access(file, os.R_OK):
                file.chmod(plain_mode(mode))
            return Entry(file, plain_mode(mode), ids)
        if is_users or mode & stat.S_IWOTH:
            return Entry(None, 0o1777, ids)
        return Entry(None, stat.S_IMODE(mode) & 0o777 if was_folder(path) else 0o755, ids)

    def has_changed(path: str) -> bool:
        mode = after[path][0]
        if stat.S_ISDIR(mode):
            # A new one that holds only leftovers is one itself.
            is_empty = keeps_only_folders(path) or not any(os.scandir(f"{root}{path}"))
            return mode != before[path][0] if was_folder(path) else is_empty or path in before
        return before.get(path) != after[path]

    deleted = {}
    for folder, _, name in (path.rpartition("/") for path in before.keys() - after.keys()):
        # One that is still there has only come to count as a leftover.
        if os.path.lexists(f"{root}{folder}/{name}"):
            continue
        if not folder or (folder in after and stat.S_ISDIR(after[folder][0])):
            deleted[f"{folder}/{WHITEOUT}{name}"] = Entry(b"", 0o644)
    written = list(filter(has_changed, after))
    for path in sorted(written):
        if why := _why_not_held(f"{root}{path}", path, after[path][0]):
            raise BuildError(f"the step `{step}` left {printable(path)}, which {why}. Have the step remove or mend it.")
    return {path: entry(path) for path in {*written, *folders_above([*written, *deleted])}} | deleted
