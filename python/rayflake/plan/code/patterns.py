"""The patterns of `include`, `exclude` and data/files.json. A path here is relative, with no slash at either end."""

import re
from collections.abc import Callable, Iterable
from functools import cache, cached_property
from typing import Any

from rayflake.data import table

RULES: dict[str, Any] = table("files")
_PLAIN = re.compile(r"\*[\w.-]+|[\w.-]+\*?")


def names_of(pattern: str) -> list[str]:
    return [name for name in pattern.split("/") if name not in ("", ".")]


def word_of(pattern: str) -> str:
    """One that every path holds which the pattern matches."""
    return max(re.findall(r"[\w.-]+", re.split(r"[\[\\]", pattern)[0]), key=len, default="")


def _compiled(patterns: Iterable[list[str]]) -> Callable[[str], object]:
    # Imported late: it is slow to load.
    from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern

    lines = (re.sub(r"[\[ ]", r"\\\g<0>", "/" + "/".join(names)) for names in patterns)
    expressions = (GitIgnoreBasicPattern.pattern_to_regex(line)[0] for line in lines)
    # As one expression, since it may meet tens of thousands of files.
    return re.compile("|".join(f"(?:{each})" for each in expressions if each) or "(?!)").match


def _matcher(patterns: Iterable[list[str]]) -> Callable[[str], object]:
    """Each starts at the top. Of git's signs only `*` and `?` have a meaning here."""
    patterns = list(patterns)
    compiled = cache(lambda: _compiled(patterns))
    words = {word_of("/".join(names)) for names in patterns}

    def matches(path: str) -> object:
        for word in words:
            if word in path:
                return compiled()(path)
        return False

    return matches


class Anywhere:
    """As in .gitignore, a pattern with no slash before its end holds at any depth."""

    def __init__(self, patterns: Iterable[str]) -> None:
        patterns = list(patterns)
        self._paths = Includes(each for each in patterns if "/" in each[:-1])
        names = [(names_of(each) or ["*"])[0] for each in patterns if "/" not in each[:-1]]
        # Most are a name with a star at one end or at none, which needs no expression.
        plain = [name for name in names if _PLAIN.fullmatch(name)]
        self._exact = {name for name in plain if "*" not in name}
        self._ends = tuple(name[1:] for name in plain if name[0] == "*")
        self._starts = tuple(name[:-1] for name in plain if name[-1] == "*")
        self._others = [[name] for name in names if name not in plain]

    @cached_property
    def _matches_another(self) -> Callable[[str], object]:
        return _matcher(self._others)

    def __call__(self, path: str) -> bool:
        name = path.rpartition("/")[2]
        return bool(
            name in self._exact
            or name.endswith(self._ends)
            or name.startswith(self._starts)
            or (self._others and self._matches_another(name))
            or (self._paths.names and self._paths.cover(path))
        )


class Includes:
    """Patterns that start at the top. A folder brings its files."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self.names = [names_of(pattern) or ["**"] for pattern in patterns]
        self._by_depth: dict[int, Callable[[str], object]] = {}

    @cached_property
    def _covering(self) -> Callable[[str], object]:
        return _matcher([*self.names, *([*names, "**"] for names in self.names)])

    def cover(self, path: str) -> bool:
        return bool(self.names and self._covering(path))

    def lead_through(self, folder: str) -> bool:
        depth = folder.count("/") + 1
        if depth not in self._by_depth:
            starts = (names[:depth] for names in self.names if len(names) >= depth or "**" in names)
            self._by_depth[depth] = _matcher(
                names[: names.index("**") + 1] if "**" in names else names for names in starts
            )
        return bool(self._by_depth[depth](f"{folder}/"))

    @cached_property
    def _spelt_out(self) -> set[str]:
        return {"/".join(names[:depth]) for names in self.names for depth in range(1, len(names) + 1)}

    def spell_out(self, path: str) -> bool:
        return path in self._spelt_out
