"""A git repository on the disk, and the files that it tracks."""

import os
import subprocess
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from rayflake.plan.code.ignore_file import lines_of
from rayflake_core.errors import UserError
from rayflake_core.layers.tar import folders_above

# A hook sets these for its own repository, which may not be the project's.
_OF_A_HOOK = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX")


def ask_git(folder: Path, *arguments: str) -> bytes | None:
    """None where git is absent or refuses, as it does in a repository of another user's."""
    variables = {name: value for name, value in os.environ.items() if name not in _OF_A_HOOK}
    command = ["git", "--no-optional-locks", *arguments]
    try:
        answer = subprocess.run(command, cwd=folder, env=variables, stdin=subprocess.DEVNULL, capture_output=True)
    except OSError:
        return None
    return None if answer.returncode else answer.stdout


class Repository:
    def __init__(self, top: Path, own: Path) -> None:
        self.top, self._own, self._depth = top, own, len(str(top))
        self._common = own / "".join(lines_of(own / "commondir")).strip()

    @staticmethod
    def at(folder: Path) -> "Repository | None":
        """The one whose top is that folder. A copy of a submodule or a worktree has a .git that leads nowhere."""
        if not os.path.lexists(folder / ".git"):
            return None
        named = "".join(lines_of(folder / ".git")).removeprefix("gitdir:").strip()
        own = folder / (named or ".git")
        return Repository(folder, own) if os.path.lexists(own / "HEAD") else None

    @staticmethod
    def around(folder: Path) -> "Repository | None":
        return next(filter(None, map(Repository.at, [folder, *folder.parents])), None)

    def excludes(self) -> list[str]:
        """The user's patterns for every repository, and those for this one."""
        # Imported late, here and below: it is slow to load.
        from dulwich.config import ConfigFile, StackedConfig
        from dulwich.ignore import default_user_ignore_filter_path

        settings = []
        with suppress(OSError, ValueError):
            settings += StackedConfig.default_backends()
            settings.insert(0, ConfigFile.from_path(self._common / "config"))
        users = Path(default_user_ignore_filter_path(StackedConfig(settings))).expanduser()
        return lines_of(users) + lines_of(self._common / "info/exclude")

    def _listed(self) -> bytes:
        if (listed := ask_git(self.top, "ls-files", "-z")) is not None:
            return listed
        # This runs nothing that the repository's settings name, so it is safe where git refuses.
        from dulwich.index import Index

        try:
            return b"\0".join(Index(self._own / "index"))
        except Exception as error:  # dulwich's exceptions share no base class
            raise UserError(
                f"git does not say which files it tracks in {self.top}, and its index can't be read ({error!r}). "
                "Make `git status` work there."
            ) from None

    @cached_property
    def _tracked(self) -> set[str]:
        """From the top, with the folders above them."""
        files = os.fsdecode(self._listed()).split("\0")
        return {*files, *folders_above(files)} - {""}

    def tracks(self, path: str) -> bool:
        """`path` is absolute."""
        return path[self._depth :].lstrip("/") in self._tracked
