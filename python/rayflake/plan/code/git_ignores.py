"""Which paths git tracks, ignores, or leaves out of an archive. The patterns hold with no repository too."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from rayflake.plan.code.ignore_file import IgnoreFile, lines_of
from rayflake.plan.code.repository import Repository
from rayflake_core.layers.tar import folders_above

# Each with the folder that it starts at. The nearest comes last.
_Specs = tuple[tuple[str, IgnoreFile], ...]
_ENCRYPTS = r"filter=(git-|trans)?crypt(-.*)?"
_ATTRIBUTES = re.compile(r'\s*(?:"(?P<quoted>[^"]*)"|(?P<plain>[^#!\s]\S*))(?P<attributes>.*)')


def _patterns_for(name: str, setting: str, lines: list[str]) -> list[str]:
    """The lines of a .gitattributes that speak of an attribute, as those of a .gitignore for where it is set."""
    return [
        "!" * (not re.fullmatch(setting, attribute)) + (line["quoted"] or line["plain"] or "")
        for line in filter(None, map(_ATTRIBUTES.match, lines))
        for attribute in line["attributes"].split()
        if attribute.lstrip("-!").partition("=")[0] == name
    ]


def _with(specs: _Specs, folder: Path, lines: list[str], *, ignores_case: bool = False) -> _Specs:
    return (*specs, (str(folder), IgnoreFile(lines, ignores_case=ignores_case))) if lines else specs


def _match(specs: _Specs, path: str, *, is_folder: bool) -> bool:
    for start, spec in reversed(specs):
        if (verdict := spec.verdict(path.removeprefix(start).lstrip("/"), is_folder=is_folder)) is not None:
            return verdict
    return False


@dataclass(frozen=True)
class _Scope:
    """What holds in one folder."""

    repository: Repository | None = None
    ignored: _Specs = ()
    unexported: _Specs = ()
    encrypted: _Specs = ()
    is_ignored: bool = False

    def matches(self, path: str, *, is_folder: bool) -> bool:
        return self.is_ignored or _match(self.ignored, path, is_folder=is_folder)

    def tracks(self, path: str) -> bool:
        return self.repository is not None and self.repository.tracks(path)

    def entering(self, folder: Path) -> "_Scope":
        above, is_ignored = self, self.matches(str(folder), is_folder=True)
        if repository := Repository.at(folder):
            excludes = _with((), folder, repository.excludes(), ignores_case=repository.ignores_case)
            above, is_ignored = _Scope(repository, excludes), False
        ignores_case = bool(above.repository and above.repository.ignores_case)
        attributes = lines_of(folder / ".gitattributes")
        return _Scope(
            above.repository,
            _with(above.ignored, folder, lines_of(folder / ".gitignore"), ignores_case=ignores_case),
            _with(above.unexported, folder, _patterns_for("export-ignore", "export-ignore", attributes)),
            _with(above.encrypted, folder, _patterns_for("filter", _ENCRYPTS, attributes), ignores_case=ignores_case),
            is_ignored,
        )


class GitIgnores:
    """For the paths below a folder. A repository that ignores the folder itself, as one of dotfiles may, has no say.

    `committed` are files that git tracks in spite of a pattern. They count where no repository is there to say so.
    """

    def __init__(self, root: Path, committed: Collection[str] = ()) -> None:
        self._root, scope = root.resolve(), _Scope()
        self._start = f"{self._root}/"
        self._committed = {*committed, *folders_above(committed)}
        repository = Repository.around(self._root)
        top = repository.top if repository else self._root
        for folder in reversed([self._root, *self._root.parents]):
            if folder.is_relative_to(top):
                scope = scope.entering(folder)
        if scope.is_ignored and not scope.tracks(str(self._root)):
            scope = _Scope().entering(self._root)
        self._scopes = {"": scope}

    @property
    def repository(self) -> Repository | None:
        return self._scopes[""].repository

    def _scope_of(self, folder: str) -> _Scope:
        if folder not in self._scopes:
            self._scopes[folder] = self._scope_of(folder.rpartition("/")[0]).entering(self._root / folder)
        return self._scopes[folder]

    def __call__(self, path: str, *, is_folder: bool) -> bool:
        """A file that was committed in spite of a pattern is not ignored."""
        scope, whole = self._scope_of(path.rpartition("/")[0]), self._start + path
        is_committed = scope.tracks(whole) if scope.repository else path in self._committed
        return not is_committed and scope.matches(whole, is_folder=is_folder)

    def tracks(self, path: str) -> bool:
        """A folder is tracked if it holds a tracked file. With no repository, all is that isn't ignored."""
        scope = self._scope_of(path.rpartition("/")[0])
        return scope.repository is None or scope.repository.tracks(self._start + path)

    def respelt(self, folder: str, names: Collection[str]) -> dict[str, str]:
        """git's own names for those in the folder that the disk spells otherwise. A clone on Linux has these."""
        repository, start = self._scope_of(folder).repository, f"{self._start}{folder}/" if folder else self._start
        if not (repository and repository.may_spell_otherwise):
            return {}
        gits = {name: (repository.spelling_of(start + name) or name).rpartition("/")[2] for name in names}
        return {name: other for name, other in gits.items() if other not in names and os.path.lexists(start + other)}

    def encrypts(self, path: str) -> bool:
        """With git-crypt or transcrypt, which leave the file in the clear in a checkout."""
        specs = self._scope_of(path.rpartition("/")[0]).encrypted
        return bool(specs) and _match(specs, self._start + path, is_folder=False)

    def does_not_export(self, path: str, *, is_folder: bool) -> bool:
        specs = self._scope_of(path.rpartition("/")[0]).unexported
        return bool(specs) and _match(specs, self._start + path, is_folder=is_folder)
