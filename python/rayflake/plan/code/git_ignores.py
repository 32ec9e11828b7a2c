"""What git leaves out of a repository. It is read without git, which may be absent or refuse another user's."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath

from rayflake.plan.code.ignore_file import IgnoreFile, lines_of


class _Repository:
    def __init__(self, top: Path) -> None:
        self.top = top
        # A submodule's or a worktree's .git is a file that names the real one.
        named = "".join(lines_of(top / ".git")).removeprefix("gitdir:").strip()
        self._own = top / (named or ".git")
        self._common = self._own / "".join(lines_of(self._own / "commondir")).strip()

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

    @cached_property
    def tracked(self) -> set[str] | None:
        """With the folders above them. None where the index cannot be read."""
        from dulwich.index import Index

        try:
            files = [PurePosixPath(os.fsdecode(path)) for path in Index(self._own / "index")]
        except Exception:  # dulwich's exceptions share no base class
            return None
        return {str(path) for file in files for path in (file, *file.parents)}


@dataclass(frozen=True)
class _Scope:
    """What holds in one folder."""

    repository: _Repository | None
    # Each with the folder that it starts at. The nearest comes last.
    specs: tuple[tuple[Path, IgnoreFile], ...] = ()
    is_ignored: bool = False

    def matches(self, path: str, *, is_folder: bool) -> bool:
        for start, spec in () if self.is_ignored else reversed(self.specs):
            below = path.removeprefix(str(start)).lstrip("/")
            if (verdict := spec.verdict(below, is_folder=is_folder)) is not None:
                return verdict
        return self.is_ignored

    def tracks(self, path: Path) -> bool:
        return bool(self.repository and str(path.relative_to(self.repository.top)) in (self.repository.tracked or ()))

    def entering(self, folder: Path) -> "_Scope":
        scope = _Scope(self.repository, self.specs, self.matches(str(folder), is_folder=True))
        if (folder / ".git").exists():
            repository = _Repository(folder)
            scope = _Scope(repository, ((folder, IgnoreFile(repository.excludes())),))
        own = lines_of(folder / ".gitignore")
        return replace(scope, specs=(*scope.specs, (folder, IgnoreFile(own)))) if own else scope


class GitIgnores:
    """For the paths below a folder. A repository that ignores the folder itself, as one of dotfiles may, has no say."""

    def __init__(self, root: Path) -> None:
        self._root, scope = root.resolve(), _Scope(None)
        folders = [self._root, *self._root.parents]
        top = next((at for at, folder in enumerate(folders) if (folder / ".git").exists()), 0)
        for folder in reversed(folders[: top + 1]):
            scope = scope.entering(folder)
        if scope.is_ignored and not scope.tracks(self._root):
            scope = _Scope(None).entering(self._root)
        self._scopes = {"": scope}

    @property
    def knows_what_is_tracked(self) -> bool:
        repository = self._scopes[""].repository
        return repository is not None and repository.tracked is not None

    def _scope_of(self, folder: str) -> _Scope:
        if folder not in self._scopes:
            self._scopes[folder] = self._scope_of(folder.rpartition("/")[0]).entering(self._root / folder)
        return self._scopes[folder]

    def __call__(self, path: str, *, is_folder: bool) -> bool:
        """A file that was committed in spite of a pattern is not ignored."""
        scope = self._scope_of(path.rpartition("/")[0])
        return scope.matches(f"{self._root}/{path}", is_folder=is_folder) and not scope.tracks(self._root / path)
