"""Asking Kingfisher's rules, which know the tokens of some hundred services. Nothing is ever checked online.

They are slow to load. So they see only the text around words that look random, and never the same text twice.
"""

import re
from collections.abc import Iterator
from functools import cache

from rayflake_core.secrets.cleared import Cleared, digest_of, digest_of_rules
from rayflake_core.secrets.randomness import random_runs
from rayflake_core.secrets.scanners import Sieve

_BEFORE, _AFTER = 120, 60
# A file with more is data, and is quicker to scan whole than to take apart.
_MOST_EXCERPTS = 1000
_NOT_OURS = re.compile(
    # The other modules know better what only looks like one of these.
    r"\.(private-key|generic-credential-uri|weights-and-biases-api-key)$"
    # These are meant to be seen.
    r"|client-id|access-id|-pub-|publishable|public-"
)
# GitHub signs the addresses of a README's pictures, for five minutes.
_SIGNED_PICTURE = re.compile(rb"\?jwt=[\w.-]+")


@cache
def _sieve() -> Sieve:
    return Sieve(lambda rule_id: not _NOT_OURS.search(rule_id))


@cache
def _cleared() -> Cleared:
    return Cleared("excerpts", digest_of_rules())


def _excerpts(content: bytes) -> bytes:
    pieces: list[bytes] = []
    last = 0
    for count, (start, end) in enumerate(random_runs(content)):
        if count == _MOST_EXCERPTS:
            return content
        first, line_end = max(last, start - _BEFORE), content.find(b"\n", end, end + _AFTER)
        # A line break where text is left out, so that no two words are joined.
        pieces += [b"\n"] * (first > last)
        last = max(last, line_end if line_end >= 0 else end + _AFTER)
        pieces.append(content[first:last])
    return b"".join(pieces)


def findings_in(content: bytes) -> Iterator[tuple[str, bytes]]:
    """Each one's kind, and the secret."""
    if not (excerpts := _excerpts(content)) or _cleared().has(digest_of(excerpts)):
        return
    findings = [
        each for each in _sieve().scan(_SIGNED_PICTURE.sub(b"", excerpts)) if each.visible and each.confidence != "low"
    ]
    for each in findings:
        yield f"a secret of the kind `{re.sub(r'^.*?[./]|[.][0-9]+$', '', each.rule_id)}`", each.secret.encode()
    # The caller has asked on, so all were placeholders.
    _cleared().add(digest_of(excerpts))
    _cleared().save()
