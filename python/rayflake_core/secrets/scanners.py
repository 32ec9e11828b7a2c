"""A scanner with only those of Kingfisher's rules that may match a text, since compiling all takes several seconds."""

import binascii
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from rayflake_core.secrets.catalog import catalog
from rayflake_core.secrets.patterns import may_match

if TYPE_CHECKING:
    from kingfisher_sdk import Finding, Scanner

# In bytes of text, of which Python sifts about a million a second.
_MOST_WORK, _WORK_OF_A_TEXT, _WORK_OF_A_RULE = 2**21, 2**9, 2**14
# Kingfisher wants 32 signs, with the padding.
_BASE64 = re.compile(rb"[\w+/-]{24,}")
_STANDARD_BASE64 = bytes.maketrans(b"-_", b"+/")


def _with_decoded(text: bytes) -> bytes:
    """Kingfisher also looks into base64, where that holds ASCII."""
    runs = (run.translate(_STANDARD_BASE64) for run in _BASE64.findall(text))
    decoded = (binascii.a2b_base64(run + b"==") for run in runs if len(run) % 4 != 1)
    return b"\n".join([text, *filter(bytes.isascii, decoded)])


def rules_for(text: bytes) -> frozenset[str]:
    """The IDs of those that may match."""
    lowered = (text := _with_decoded(text)).lower()
    return frozenset(name for name, rule in catalog().items() if may_match(rule.pattern, text, lowered))


@cache
def whole_scanner() -> "Scanner":
    from kingfisher_sdk import Scanner

    return Scanner()


@cache
def scanner_of(names: frozenset[str]) -> "Scanner":
    from tempfile import TemporaryDirectory

    from kingfisher_sdk import Rules, Scanner

    if needed := {need for name in names for need in catalog()[name].needs} - names:
        return scanner_of(names | needed)
    with TemporaryDirectory() as folder:
        file = Path(folder, "rules.yml")
        file.write_bytes(b"rules:\n" + b"".join(rule.definition for name, rule in catalog().items() if name in names))
        return Scanner(Rules([file], builtins=False, cache=False))


class Sieve:
    """Finds what the whole rule set does. It turns to that once choosing rules has taken a good part of its time."""

    def __init__(self, is_wanted: Callable[[str], bool]) -> None:
        self._is_wanted, self._work = is_wanted, 0
        self._compiled: set[frozenset[str]] = set()

    def scan(self, text: bytes) -> list["Finding"]:
        self._work += len(text) + _WORK_OF_A_TEXT
        if self._work > _MOST_WORK or not catalog():
            scanner = whole_scanner()
        elif any(map(self._is_wanted, names := rules_for(text))):
            self._work += _WORK_OF_A_RULE * len(names) * (names not in self._compiled)
            self._compiled.add(names)
            scanner = scanner_of(names)
        else:
            return []
        return [each for each in scanner.scan(text) if self._is_wanted(each.rule_id)]
