"""The patterns of `include`, `exclude` and data/files.json. A path here is relative, with no slash at either end."""

import re
from collections.abc import Iterable
from typing import Any

from pathspec import PathSpec

from rayflake.data import table

RULES: dict[str, Any] = table("files")


def names_of(pattern: str) -> list[str]:
    return [name for name in pattern.split("/") if name not in ("", ".")]


def _spec(patterns: Iterable[list[str]]) -> PathSpec[Any]:
    """Each starts at the top. Of git's signs only `*` and `?` have a meaning here."""
    return PathSpec.from_lines("gitignore", (re.sub(r"[\[ ]", r"\\\g<0>", "/" + "/".join(names)) for names in patterns))


class Anywhere:
    """As in .gitignore, a pattern with no slash before its end holds at any depth."""

    def __init__(self, patterns: Iterable[str]) -> None:
        patterns = list(patterns)
        self._names = _spec(names_of(each) or ["*"] for each in patterns if "/" not in each[:-1])
        self._paths = Includes(each for each in patterns if "/" in each[:-1])

    def __call__(self, path: str) -> bool:
        return self._names.match_file(path.rpartition("/")[2]) or self._paths.cover(path)


class Includes:
    """Patterns that start at the top. A folder brings its files."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._patterns = [names_of(pattern) or ["**"] for pattern in patterns]
        self._covering = _spec([*self._patterns, *([*names, "**"] for names in self._patterns)])
        self._by_depth: dict[int, PathSpec[Any]] = {}

    def cover(self, path: str) -> bool:
        return self._covering.match_file(path)

    def lead_through(self, folder: str) -> bool:
        depth = folder.count("/") + 1
        if depth not in self._by_depth:
            starts = (names[:depth] for names in self._patterns if len(names) >= depth or "**" in names)
            self._by_depth[depth] = _spec(
                names[: names.index("**") + 1] if "**" in names else names for names in starts
            )
        return self._by_depth[depth].match_file(f"{folder}/")

    def spell_out(self, path: str) -> bool:
        names = path.split("/")
        return any(pattern[: len(names)] == names for pattern in self._patterns)
