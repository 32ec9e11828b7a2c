"""Choosing a folder's files by their names."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from rayflake.plan.code.git_ignores import GitIgnores
from rayflake.plan.code.limits import check_count
from rayflake.plan.code.patterns import RULES, Anywhere, Includes
from rayflake.plan.code.secrets import is_named_like_a_secret

_is_litter = Anywhere(RULES["litter"])
_is_not_code = Anywhere(RULES["notCode"])
_defines_project = Anywhere(RULES["ofTheProject"])


class Ignores(Protocol):
    def __call__(self, path: str, *, is_folder: bool) -> bool: ...


@dataclass
class Choice:
    """Paths are relative to `root`, and a folder's ends in a slash."""

    root: Path
    # The user's own `include`, from `root`.
    asked: Includes
    # What a pattern names, and the usual files besides.
    included: set[str] = field(default_factory=set)
    found: set[str] = field(default_factory=set)
    # Those of them that are links, and those that go in only because git tracks them.
    links: set[str] = field(default_factory=set)
    data: set[str] = field(default_factory=set)
    # Files and whole folders that stay out, but for litter.
    left: list[str] = field(default_factory=list)
    # What would have gone in but for the rule for secrets, and but for an ignore file.
    secrets: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    excluded: list[str] = field(default_factory=list)
    # What stays out for its size, and for being a pointer of Git LFS.
    large: list[str] = field(default_factory=list)
    pointers: list[str] = field(default_factory=list)
    # Of each file that goes in, as it was chosen.
    statuses: dict[str, os.stat_result] = field(default_factory=dict)

    @property
    def files(self) -> list[str]:
        # They were chosen nearly in order, which makes this quick.
        return sorted(self.statuses)

    def drop(self, name: str, into: list[str]) -> None:
        self.included.discard(name)
        self.found.discard(name)
        del self.statuses[name]
        into.append(name)


@dataclass(frozen=True)
class Usual:
    """The files that go in with no `include`: what git tracks, and of the rest what is code or lies in a package."""

    git: GitIgnores
    # Patterns for the names of code.
    code: Sequence[str]


def _is_data_set(names: Collection[str]) -> bool:
    """It may have millions of files below it."""
    return len(names) > RULES["mostEntriesWithoutPython"] and not any(name.endswith(".py") for name in names)


def _is_package(root: Path, path: str) -> bool:
    """The image has src/ on Python's path, so that a folder in it needs no __init__.py."""
    return path == "src" or os.path.lexists(f"{root}/{path}/__init__.py")


def _is_nix_result(entry: os.DirEntry[str]) -> bool:
    return entry.name.partition("-")[0] == "result" and Path(entry).readlink().is_absolute()


def _is_readable(entry: os.DirEntry[str]) -> bool:
    return entry.is_symlink() or os.access(entry, os.R_OK | os.X_OK * entry.is_dir())


def _is_script(entry: os.DirEntry[str]) -> bool:
    if "." in entry.name or not entry.is_file(follow_symlinks=False) or not _is_readable(entry):
        return False
    with Path(entry).open("rb") as file:
        return file.read(2) == b"#!"


@dataclass(frozen=True)
class _Folder:
    path: str
    ignores: Sequence[Ignores]
    # Whether what git tracks in it goes in, and whether the rest is searched for code.
    is_tracked: bool
    is_searched: bool
    in_package: bool = False


class _Selection:
    def __init__(self, choice: Choice, include: Sequence[str], exclude: Sequence[str], usual: Usual | None) -> None:
        self._choice, self._usual = choice, usual
        self._includes, self._is_excluded = Includes(include), Anywhere(exclude)
        self._is_named_as_code = Anywhere(usual.code if usual else ())

    def walk(self, folder: _Folder, coming: Collection[os.DirEntry[str]] = ()) -> None:
        entries = {entry.name: entry for entry in (*coming, *os.scandir(self._choice.root / folder.path))}
        for git in (each for each in folder.ignores if isinstance(each, GitIgnores)):
            for name, gits in git.respelt(folder.path, entries).items():
                entries[gits] = entries.pop(name)
        if folder.path:
            in_package = folder.in_package or _is_package(self._choice.root, folder.path)
            is_output = any(mark in entries for mark in RULES["marksOfOutput"])
            is_searched = folder.is_searched and not is_output and (in_package or not _is_data_set(entries))
            folder = _Folder(folder.path, folder.ignores, folder.is_tracked and not is_output, is_searched, in_package)
            if not (folder.is_tracked or is_searched or self._may_include(folder.path)):
                self._choice.left.append(f"{folder.path}/")
                return
        start = f"{folder.path}/" if folder.path else ""
        for name in sorted(entries):
            path, entry = start + name, entries[name]
            is_plain = not _is_nix_result(entry) if entry.is_symlink() else entry.is_file() or entry.is_dir()
            if is_plain and not _is_litter(path):
                self._judge(folder, path, entry)
        check_count(self._choice.root, self._choice.found)

    def _may_include(self, folder: str) -> bool:
        return self._includes.cover(folder) or self._includes.lead_through(folder)

    def _may_be_code(self, folder: _Folder, path: str) -> bool:
        if not (folder.is_searched and _is_not_code(path)):
            return folder.is_searched
        return _defines_project(path) or (folder.in_package and _is_package(self._choice.root, path))

    def _is_secret(self, path: str, *, is_folder: bool) -> bool:
        is_encrypted = self._usual is not None and not is_folder and self._usual.git.encrypts(path)
        return is_encrypted or is_named_like_a_secret(self._choice.root, path, is_folder=is_folder)

    def _judge(self, folder: _Folder, path: str, entry: os.DirEntry[str]) -> None:
        choice, is_folder = self._choice, entry.is_dir(follow_symlinks=False)
        shown = path + "/" * is_folder
        if self._is_excluded(path):
            choice.excluded.append(shown)
            return
        is_tracked = folder.is_tracked and self._usual is not None and self._usual.git.tracks(path)
        is_included, may_be_code = self._includes.cover(path), self._may_be_code(folder, path)
        is_code = may_be_code and (folder.in_package or self._is_named_as_code(path) or _is_script(entry))
        is_needed = is_included or is_code or (is_folder and self._includes.lead_through(path))
        # A container may have left its outputs as root's.
        if not (is_needed or ((is_tracked or (is_folder and may_be_code)) and _is_readable(entry))):
            choice.left.append(shown)
            return

        ignoring = [each for each in folder.ignores if each(path, is_folder=is_folder)]
        is_asked_for = choice.asked.spell_out(path)
        if ignoring and not is_asked_for:
            choice.left.append(shown)
            choice.ignored += [shown] * (is_included or is_code or _is_package(choice.root, path))
        elif not is_asked_for and self._is_secret(path, is_folder=is_folder):
            (choice.secrets if is_tracked or is_included or is_code else choice.left).append(shown)
        elif is_folder:
            taken, left = len(choice.included) + len(choice.found), len(choice.left)
            ignores = [each for each in folder.ignores if each not in ignoring]
            # What an ignored folder holds beside the path that was asked for stays out.
            is_usual = is_included or not ignoring
            self.walk(_Folder(path, ignores, is_tracked and is_usual, may_be_code and is_usual, folder.in_package))
            # Of a tracked folder, each file has a reason of its own.
            if not is_tracked and taken == len(choice.included) + len(choice.found) and choice.left[left:]:
                choice.left[left:] = [shown]
        else:
            (choice.included if is_included else choice.found).add(path)
            choice.statuses[path] = entry.stat(follow_symlinks=False)
            if not (is_included or is_code):
                choice.data.add(path)
            if entry.is_symlink():
                choice.links.add(path)


def select_files(
    root: Path,
    include: Sequence[str],
    exclude: Sequence[str],
    *,
    asked: Sequence[str] = (),
    ignores: Sequence[Ignores] = (),
    usual: Usual | None = None,
    coming: Collection[Path] = (),
) -> Choice:
    """A secret, or what one of the `ignores` names, is taken only where `asked` spells its path out.

    The files in `coming` lie elsewhere, and are judged as if they were in `root`.
    """
    choice = Choice(root, Includes(asked))
    if include or usual:
        entries = [entry for file in coming for entry in os.scandir(file.parent) if entry.name == file.name]
        _Selection(choice, include, exclude, usual).walk(_Folder("", ignores, bool(usual), bool(usual)), entries)
    return choice
