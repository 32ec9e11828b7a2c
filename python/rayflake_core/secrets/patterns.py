"""Ruling out, without Kingfisher, that one of its patterns matches a text. In any doubt it may match."""

import re
from collections.abc import Iterator
from functools import cache

_PART = re.compile(
    rb"(?P<flags>\(\?[a-zA-Z-]+\))|(?P<open>\((?:\?P?<\w+>|\?[a-zA-Z-]*:)?)|(?P<bar>\|)"
    rb"|(?:(?P<close>\))|(?P<word>(?:[\w~:=@/-](?![?*+{]))+|\w|\\[._-])"
    rb"|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*\]|\\[xpPu]\{\w+\}|\\x..|\\[pP].|\\.|.)"
    rb"(?P<repeat>(?:[?*+]|\{[0-9, ]+\})*)",
    re.DOTALL,
)
# Rust reads these otherwise than Python does: free spacing, Unicode, sets within sets, and more kinds of boundary.
_UNSURE = re.compile(rb"\(\?[a-zA-Z-]*[xuR]|\\[<>pPu]|\\[bx]\{|[\x80-\xff]")
_SET_OF_SETS = re.compile(rb"\[.*(?:(?<!\\)\[|&&|~~|--|\|\|)", re.DOTALL)
_IN_PYTHON = {rb"\A": b"^", rb"\z": b"$"}
_ANY = (b"",)
# Python tries `.*` anew from each start, which takes too long in a longer text.
_LONGEST_TO_BACKTRACK = 2**14


def _keywords(parts: Iterator[re.Match[bytes]]) -> tuple[bytes, ...]:
    """Reads to the end of a group. Of each of its branches it takes the part whose shortest keyword is longest."""
    of_branches: tuple[bytes, ...] = ()
    best: tuple[bytes, ...] = _ANY
    for part in parts:
        if part["close"]:
            return _ANY if part["repeat"] else of_branches + best
        if part["bar"]:
            of_branches, best = of_branches + best, _ANY
        elif part["open"] or (part["word"] and not part["repeat"]):
            found = _keywords(parts) if part["open"] else (part["word"].lower().lstrip(b"\\"),)
            best = max(best, found, key=lambda words: min(map(len, words)))
    return of_branches + best


@cache
def keywords_of(pattern: bytes) -> tuple[bytes, ...]:
    """Each match holds one of them, in lower case."""
    return _ANY if _is_unsure(pattern) else _keywords(_PART.finditer(pattern))


def _is_unsure(pattern: bytes) -> bool:
    # Free spacing changes nothing where there is no space and no comment.
    return bool(_UNSURE.search(pattern if re.search(rb"[\s#]", pattern) else pattern.removeprefix(b"(?x)")))


@cache
def _in_python(pattern: bytes) -> re.Pattern[bytes] | None:
    """It matches wherever the pattern does, also in one line among others."""
    parts = list(_PART.finditer(pattern.removeprefix(b"(?x)").replace(b"[[:alnum:]]", b"[A-Za-z0-9]")))
    flags = b"".join(part[0] for part in parts if part["flags"])
    # Python takes flags only for the whole pattern. That matches more, unless a part of it is negated.
    may_match_less = any(part["flags"] for part in parts[1:]) and (b"[^" in pattern or b"(?-" in pattern)
    has_set_of_sets = any(_SET_OF_SETS.match(part[0]) for part in parts)
    if _is_unsure(pattern) or may_match_less or has_set_of_sets or flags.strip(b"(?is)"):
        return None
    source = b"".join(_IN_PYTHON.get(part[0], part[0]) for part in parts if not part["flags"])
    try:
        return re.compile(source, re.MULTILINE | re.IGNORECASE * (b"i" in flags) | re.DOTALL * (b"s" in flags))
    except re.error:
        return None


def may_match(pattern: bytes, text: bytes, lowered: bytes) -> bool:
    # The keywords spare most patterns the time that Python takes to compile them.
    if not any(map(lowered.__contains__, keywords_of(pattern))):
        return False
    compiled = None if len(text) > _LONGEST_TO_BACKTRACK and b".*" in pattern else _in_python(pattern)
    return compiled is None or bool(compiled.search(text))
