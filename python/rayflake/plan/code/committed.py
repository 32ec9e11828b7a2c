"""Files that git tracks in spite of .gitignore. rayflake.lock lists them, since an archive has no index to say so."""

import json
import os
from pathlib import Path

from msgspec.structs import replace

from rayflake.locks.names import RECORD
from rayflake.model.project import Project
from rayflake.plan.code.git_ignores import GitIgnores
from rayflake.plan.code.repository import ask_git


def recorded_as_committed(project: Project) -> list[str]:
    """After a plan has checked the lock. The lock's own reader is slow to load, and an edit needs no more of it."""
    file = project.path(RECORD)
    return list(json.loads(file.read_bytes()).get("committed", ())) if file.exists() else []


def git_view(project: Project, root: Path | None = None) -> GitIgnores:
    """Of the project's folder, or of another that it uses."""
    git = GitIgnores(root := root or project.folder)
    if git.repository is not None:
        return git
    # The lock is committed after it is written, so it can't list itself.
    names = (RECORD, *recorded_as_committed(project))
    return GitIgnores(root, [os.path.relpath(project.folder / name, root) for name in names])


def committed_though_ignored(project: Project, git: GitIgnores) -> list[str] | None:
    """None where git can't say."""
    arguments = "ls-files", "-z", "--cached", "--ignored", "--exclude-per-directory=.gitignore"
    listed = ask_git(project.folder, *arguments) if git.repository else None
    # JSON can't hold a name that is not UTF-8.
    return None if listed is None else sorted(set(listed.decode(errors="replace").split("\0")) - {"", RECORD})


def record_committed(project: Project) -> list[str]:
    """Returns what changed, in lines for people."""
    from rayflake.locks.record import whole_record, write_record

    names, whole = committed_though_ignored(project, GitIgnores(project.folder)), whole_record(project)
    if names is None or tuple(names) == whole.committed:
        return []
    write_record(project, replace(whole, committed=tuple(names)))
    return [f"Files that git tracks in spite of .gitignore: {len(names):,}"]
