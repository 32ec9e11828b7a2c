"""The commit that a release or a job is made from."""

import os
from pathlib import Path

from rayflake.plan.code.outputs import is_own_file
from rayflake.plan.code.repository import Repository, ask_git


def commit_of(folder: Path) -> str | None:
    """It ends in `-dirty` if the folder has changes that git does not ignore. None where git knows no commit."""
    repository, head = Repository.around(folder.resolve()), ask_git(folder, "rev-parse", "--verify", "HEAD")
    # An untracked file may well be in the image.
    status = [
        "status",
        "--porcelain",
        "-z",
        "--no-renames",
        "--untracked-files=normal",
        "--ignored=matching",
        "--",
        ".",
    ]
    if repository is None or head is None or (listed := ask_git(folder, *status)) is None:
        return None
    entries = [(entry[:2], repository.top / entry[3:]) for entry in os.fsdecode(listed).split("\0")[:-1]]
    # A repository that ignores the whole folder, as one of dotfiles may, is not the project's.
    if any(state == "!!" and folder.resolve().is_relative_to(path) for state, path in entries):
        return None
    is_dirty = any(state != "!!" and not is_own_file(path) for state, path in entries)
    return head.decode().strip() + "-dirty" * is_dirty
