"""The patterns of `include`, `exclude` and data/files.json. A path here is relative, with no slash at either end."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern

from rayflake.data import table

RULES: dict[str, Any] = table("files")


def names_of(pattern: str) -> list[str]:
    return [name for name in pattern.split("/") if name not in ("", ".")]


def _matcher(patterns: Iterable[list[str]]) -> Callable[[str], object]:
    """Each starts at the top. Of git's signs only `*` and `?` have a meaning here."""
    lines = (re.sub(r"[\[ ]", r"\\\g<0>", "/" + "/".join(names)) for names in patterns)
    expressions = (GitIgnoreBasicPattern.pattern_to_regex(line)[0] for line in lines)
    # As one expression, since it may meet tens of thousands of files.
    return re.compile("|".join(f"(?:{each})" for each in expressions if each) or "(?!)").match


class Anywhere:
    """As in .gitignore, a pattern with no slash before its end holds at any depth."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._patterns = list(patterns)

    @cached_property
    def _names(self) -> Callable[[str], object]:
        return _matcher(names_of(each) or ["*"] for each in self._patterns if "/" not in each[:-1])

    @cached_property
    def _paths(self) -> "Includes":
        return Includes(each for each in self._patterns if "/" in each[:-1])

    def __call__(self, path: str) -> bool:
        return bool(self._names(path.rpartition("/")[2])) or self._paths.cover(path)


class Includes:
    """Patterns that start at the top. A folder brings its files."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._patterns = [names_of(pattern) or ["**"] for pattern in patterns]
        self._covering = _matcher([*self._patterns, *([*names, "**"] for names in self._patterns)])
        self._by_depth: dict[int, Callable[[str], object]] = {}

    def cover(self, path: str) -> bool:
        return bool(self._covering(path))

    def lead_through(self, folder: str) -> bool:
        depth = folder.count("/") + 1
        if depth not in self._by_depth:
            starts = (names[:depth] for names in self._patterns if len(names) >= depth or "**" in names)
            self._by_depth[depth] = _matcher(
                names[: names.index("**") + 1] if "**" in names else names for names in starts
            )
        return bool(self._by_depth[depth](f"{folder}/"))

    def spell_out(self, path: str) -> bool:
        names = path.split("/")
        return any(pattern[: len(names)] == names for pattern in self._patterns)
