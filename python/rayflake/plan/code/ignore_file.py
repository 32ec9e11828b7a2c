"""The lines of a .gitignore, or of a file like it."""

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from rayflake.plan.code.patterns import word_of


def lines_of(file: Path) -> list[str]:
    return file.read_text("utf-8-sig", "surrogateescape").split("\n") if file.is_file() else []


def _from_the_top(line: str) -> str:
    """The same pattern, for paths that start with `top/`, and in a form whose expression covers a whole path."""
    sign, body = ("!", line[1:]) if line.startswith("!") else ("", line)
    body = re.sub(r"(?<!\\) +$", "", body)
    if not body.strip("/"):
        return ""
    body = body.removeprefix("/") if "/" in body[:-1] else f"**/{body}"
    return f"{sign}/top/" + re.sub(r"(?:^|(?<=/))\*\*(/?)$", r"**/*\1", body)


@cache
def _compiled(line: str) -> tuple[bool, re.Pattern[str]] | None:
    """Whether it ignores, and what. None for a line that git cannot read, and so passes over."""
    # Imported late: it is slow to load.
    from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern

    # Python warns of some sets of characters that git takes as they are.
    with warnings.catch_warnings(action="ignore"), suppress(ValueError, re.error):
        pattern = GitIgnoreBasicPattern(_from_the_top(line))
        return (bool(pattern.include), pattern.regex) if pattern.regex else None
    return None


class IgnoreFile:
    """Like git, it judges a path by itself. pathspec alone would let a folder's pattern speak for all below it."""

    def __init__(self, lines: Sequence[str], *, ignores_case: bool = False) -> None:
        self._fold = str.lower if ignores_case else str
        # The words spare most lines the time that Python takes to compile them.
        patterns = (self._fold(line) for line in reversed(lines) if line and not line.startswith("#"))
        self._lines = [(word_of(line), line) for line in patterns]

    def verdict(self, path: str, *, is_folder: bool) -> bool | None:
        """Whether the last line that matches ignores it. None where none does."""
        whole = self._fold(f"top/{path}") + "/" * is_folder
        for word, line in self._lines:
            if word in whole and (pattern := _compiled(line)) and pattern[1].fullmatch(whole):
                return pattern[0]
        return None
