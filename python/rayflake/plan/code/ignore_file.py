"""The lines of a .gitignore, or of a file like it."""

import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern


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


class IgnoreFile:
    """Like git, it judges a path by itself. pathspec alone would let a folder's pattern speak for all below it."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._patterns: list[GitIgnoreBasicPattern] = []
        # Python warns of some sets of characters that git takes as they are.
        with warnings.catch_warnings(action="ignore"):
            for line in (line for line in lines if not line.startswith("#")):
                # git passes over a line that it cannot read.
                with suppress(ValueError, re.error):
                    self._patterns.insert(0, GitIgnoreBasicPattern(_from_the_top(line)))

    def verdict(self, path: str, *, is_folder: bool) -> bool | None:
        """Whether the last line that matches ignores it. None where none does."""
        whole = f"top/{path}" + "/" * is_folder
        return next((each.include for each in self._patterns if each.regex and each.regex.fullmatch(whole)), None)
