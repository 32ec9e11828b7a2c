"""Telling a token from a name, a path or a hash, by how it looks."""

import re
from collections.abc import Iterator

_SIGNS = frozenset(b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/_-")
_AS_RUNS = bytes(b"x"[0] if byte in _SIGNS else b" "[0] for byte in range(256))
_SHORTEST, _LONGEST = b"x" * 16, 4096
# In a name, the case and the digits change once a word. In a token they change at every other sign.
_CHANGE = rb"(?:[a-z](?=[A-Z0-9])|[A-Z](?=[0-9]|[A-Z][a-z])|[0-9](?=[A-Za-z]))"
_RANDOM = re.compile(rb"%b(?:.{0,4}?%b){3}" % (_CHANGE, _CHANGE))
# With these a quick look rules out most names.
_HAS_CHANGE = re.compile(rb"[a-z][A-Z0-9]|[A-Z][0-9]")
# The words of DeepseekV3ForCausalLM and of examples/gsm8k_dataset.
_WORD = re.compile(rb"(?:[A-Z]|(?<![A-Za-z0-9]))(?=[a-z]*[aeiouy])[a-z]{2,}(?:[0-9]+(?![a-z0-9]))?|[+/_-]")
_FEWEST_BESIDE_WORDS = 10
# A commit, a digest or a UUID.
_HASH = re.compile(rb"(?<![\w-])[0-9a-f][0-9a-f-]{6,}(?![\w-])")
_OF_A_SECRET = re.compile(rb"(?:key|token|secret|pass|pwd|auth|login|bearer)(?!iz)", re.I)
_NAME_LENGTH = 48


def looks_random(text: bytes) -> bool:
    is_mixed = _HAS_CHANGE.search(text) and _RANDOM.search(text)
    return bool(is_mixed) and len(_WORD.sub(b"", text)) >= _FEWEST_BESIDE_WORDS


def random_runs(content: bytes) -> Iterator[tuple[int, int]]:
    """The start and end of each word that may be a token. A hash counts only behind a word such as `key`."""
    runs, end = content.translate(_AS_RUNS) + b" ", 0
    while (start := runs.find(_SHORTEST, end)) >= 0:
        end = runs.index(b" ", start)
        # A longer one is data, such as a notebook's picture.
        if end - start <= _LONGEST and looks_random(run := content[start:end]):
            before = content[max(0, start - _NAME_LENGTH) : start].rpartition(b"\n")[2]
            if looks_random(_HASH.sub(b"", run)) or _OF_A_SECRET.search(before):
                yield start, end
