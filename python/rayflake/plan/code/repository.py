"""A git repository on the disk, and the files that it tracks."""

import os
import subprocess
import unicodedata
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

    @cached_property
    def _listed_by_git(self) -> bytes | None:
        return ask_git(self.top, "ls-files", "-z")

    @cached_property
    def _settings(self) -> dict[str, str]:
        """Those of git's section `core`, in lower case."""
        # Where git refuses the repository, it would give the user's own settings alone.
        if self._listed_by_git is not None and (listed := ask_git(self.top, "config", "-z", "--list")) is not None:
            entries = (each.partition("\n") for each in os.fsdecode(listed).split("\0") if each.startswith("core."))
            return {name.removeprefix("core."): value if has_one else "true" for name, has_one, value in entries}
        # Imported late, here and below: it is slow to load.
        from dulwich.config import ConfigFile, StackedConfig

        files = []
        with suppress(OSError, ValueError):
            files += StackedConfig.default_backends()
            files.insert(0, ConfigFile.from_path(self._common / "config"))
        pairs = (pair for file in reversed(files) for pair in file.items((b"core",)))
        return {os.fsdecode(name).lower(): os.fsdecode(value) for name, value in pairs}

    def _is_set(self, name: str) -> bool:
        return self._settings.get(name, "").lower() in ("true", "yes", "on", "1")

    @cached_property
    def ignores_case(self) -> bool:
        """`git init` and `git clone` set this where the file system does, as a Mac's."""
        return self._is_set("ignorecase")

    @cached_property
    def may_spell_otherwise(self) -> bool:
        """Whether the disk may have a name in another case, or with its accents apart."""
        return self.ignores_case or self._is_set("precomposeunicode")

    def _folded(self, path: str) -> str:
        return unicodedata.normalize("NFC", path.lower() if self.ignores_case else path)

    def excludes(self) -> list[str]:
        """The user's patterns for every repository, and those for this one."""
        usual = f"{os.environ.get('XDG_CONFIG_HOME') or '~/.config'}/git/ignore"
        # Path.expanduser raises for a user with no name.
        users = os.path.expanduser(self._settings.get("excludesfile", usual))  # noqa: PTH111
        return lines_of(self.top / users) + lines_of(self._common / "info/exclude")

    def _listed(self) -> bytes:
        if self._listed_by_git is not None:
            return self._listed_by_git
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

    @cached_property
    def _by_folded(self) -> dict[str, str]:
        return {self._folded(each): each for each in sorted(self._tracked)}

    def spelling_of(self, path: str) -> str | None:
        """From the top, if it is tracked."""
        if (below := path[self._depth :].lstrip("/")) in self._tracked:
            return below
        return self._by_folded.get(self._folded(below)) if self.may_spell_otherwise else None

    def tracks(self, path: str) -> bool:
        """`path` is absolute."""
        return self.spelling_of(path) is not None
