"""Choosing a folder's files by their names."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from rayflake.plan.code.patterns import RULES, Anywhere, Includes
from rayflake.plan.code.secrets import is_named_like_a_secret

_is_litter = Anywhere(RULES["litter"])
_is_not_code = Anywhere(RULES["notCode"])


class Ignores(Protocol):
    def __call__(self, path: str, *, is_folder: bool) -> bool: ...


@dataclass
class Choice:
    """Paths are relative to `root`, and a folder's ends in a slash."""

    root: Path
    # The user's own `include`, from `root`.
    asked: Includes
    # What a pattern names, and what was found to be code besides.
    included: set[str] = field(default_factory=set)
    found: set[str] = field(default_factory=set)
    # Those of them that are links.
    links: set[str] = field(default_factory=set)
    # Files and whole folders that stay out, but for litter.
    left: list[str] = field(default_factory=list)
    # What would have gone in but for the rule for secrets, and but for an ignore file.
    secrets: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    excluded: list[str] = field(default_factory=list)

    @property
    def files(self) -> list[str]:
        return sorted(self.included | self.found)

    def drop(self, name: str, into: list[str]) -> None:
        self.included.discard(name)
        self.found.discard(name)
        into.append(name)


def _holds_no_code(names: Collection[str], *, in_package: bool) -> bool:
    """A tool's output, or a data set, which may have millions of files below it."""
    is_data_set = len(names) > RULES["mostEntriesWithoutPython"] and not any(name.endswith(".py") for name in names)
    return (is_data_set and not in_package) or any(mark in names for mark in RULES["marksOfOutput"])


def _is_nix_result(entry: os.DirEntry[str]) -> bool:
    return entry.name.partition("-")[0] == "result" and entry.is_symlink() and Path(entry).readlink().is_absolute()


def select_files(
    root: Path,
    include: Sequence[str],
    exclude: Sequence[str],
    *,
    asked: Sequence[str] = (),
    ignores: Sequence[Ignores] = (),
    also_by_name: Sequence[str] = (),
    skip: Collection[str] = (),
) -> Choice:
    """With `also_by_name` it takes every Python package too, and each file that those patterns name, but in `skip`.

    A secret, or what one of the `ignores` names, is taken only where `asked` spells its path out.
    """
    choice, includes = Choice(root, Includes(asked)), Includes(include)
    is_excluded, is_named = Anywhere(exclude), Anywhere(also_by_name)

    def walk(folder: str, ignores: Sequence[Ignores], *, searching: bool, in_package: bool) -> None:
        entries = {entry.name: entry for entry in os.scandir(root / folder)}
        in_package = in_package or (bool(folder) and "__init__.py" in entries)
        searching = searching and not (folder and _holds_no_code(entries.keys(), in_package=in_package))
        if folder and not (searching or includes.cover(folder) or includes.lead_through(folder)):
            return
        for name, entry in sorted(entries.items()):
            path, is_folder = f"{folder}/{name}".lstrip("/"), entry.is_dir(follow_symlinks=False)
            if _is_litter(path) or _is_nix_result(entry) or not (is_folder or entry.is_symlink() or entry.is_file()):
                continue
            if is_excluded(path):
                choice.excluded.append(path + "/" * is_folder)
                continue
            may_be_code = searching and path not in skip
            if may_be_code and _is_not_code(path):
                is_subpackage = in_package and is_folder and os.path.lexists(f"{entry.path}/__init__.py")
                may_be_code = is_subpackage or name in also_by_name
            is_included, is_code = includes.cover(path), may_be_code and (in_package or is_named(path))
            is_wanted = is_included or is_code
            may_hold_wanted = is_folder and (
                is_included or includes.lead_through(path) or (may_be_code and os.access(entry, os.R_OK | os.X_OK))
            )
            shown = path + "/" * is_folder
            if not (is_wanted or may_hold_wanted):
                choice.left.append(shown)
                continue

            ignoring = [each for each in ignores if each(path, is_folder=is_folder)]
            is_asked_for = choice.asked.spell_out(path)
            if ignoring and not is_asked_for:
                choice.left.append(shown)
                choice.ignored += [shown] * (is_wanted or os.path.lexists(f"{entry.path}/__init__.py"))
            elif not is_asked_for and is_named_like_a_secret(root, path, is_folder=is_folder):
                (choice.secrets if is_wanted and name != ".git" else choice.left).append(shown)
            elif is_folder:
                taken, left = len(choice.included) + len(choice.found), len(choice.left)
                walk(
                    path,
                    [each for each in ignores if each not in ignoring],
                    searching=may_be_code,
                    in_package=in_package,
                )
                if taken == len(choice.included) + len(choice.found):
                    choice.left[left:] = [shown]
            else:
                (choice.included if is_included else choice.found).add(path)
                if entry.is_symlink():
                    choice.links.add(path)

    if include or also_by_name:
        walk("", ignores, searching=bool(also_by_name), in_package=False)
    return choice
