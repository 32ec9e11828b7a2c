"""What a command has added to a root, changed or deleted there, without what differs from one run to the next."""

import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from rayflake_core.layers.tar import WHITEOUT, Entry, folders_above
from rayflake_core.trees import plain_mode

_LEFTOVERS = re.compile(
    "|".join(
        [
            r"/(dev|proc|sys|run|tmp|var/tmp|var/log|var/cache/ldconfig)/.*",
            # It follows from all the layers, so the image's is made last.
            r"/etc/ld\.so\.cache",
            r".*/(__pycache__|\.wget-hsts|\.\w+_history)",
            r".*/\.cache/(pip|uv|ccache)",
            # Hugging Face's logins, locks and logs, and its notes of when a file was downloaded.
            r".*/huggingface/(token|stored_tokens|xet|download|\.[^/]*)|.*/\.locks",
        ]
    ),
    re.DOTALL,
)

# The mode, the inode and the time of the last change.
Snapshot = dict[str, tuple[int, int, int]]


def _walk(root: Path, folder: str = "") -> Iterator[tuple[str, os.stat_result]]:
    for entry in os.scandir(f"{root}{folder}"):
        if not _LEFTOVERS.fullmatch(path := f"{folder}/{entry.name}"):
            yield path, (status := entry.stat(follow_symlinks=False))
            if stat.S_ISDIR(status.st_mode):
                if not os.access(entry, os.R_OK | os.X_OK):
                    Path(entry).chmod(0o755)
                yield from _walk(root, path)


def snapshot(root: Path) -> Snapshot:
    return {path: (status.st_mode, status.st_ino, status.st_ctime_ns) for path, status in _walk(root)}


def changes(root: Path, before: Snapshot, user: str, users_folders: list[str]) -> dict[str, Entry]:
    """Everyone may read what is new, since the image runs as another user. `user` owns it in the `users_folders`."""
    after = snapshot(root)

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
            is_empty = not any(os.scandir(f"{root}{path}"))
            return mode != before[path][0] if was_folder(path) else is_empty or path in before
        return (stat.S_ISREG(mode) or stat.S_ISLNK(mode)) and before.get(path) != after[path]

    deleted = {}
    for folder, _, name in (path.rpartition("/") for path in before.keys() - after.keys()):
        if not folder or (folder in after and stat.S_ISDIR(after[folder][0])):
            deleted[f"{folder}/{WHITEOUT}{name}"] = Entry(b"", 0o644)
    written = list(filter(has_changed, after))
    return {path: entry(path) for path in {*written, *folders_above([*written, *deleted])}} | deleted
