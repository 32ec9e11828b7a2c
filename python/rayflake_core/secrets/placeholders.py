"""What manuals, templates and tests write in place of a secret."""

import re

_MARK = re.compile(
    rb"example|placeholder|redacted|dummy|change_?-?me|(?<![a-z])(?:your|fake)|(?:token|key)_?here"
    rb"|x{6}|0{8}|abcdefg|12345678",
    re.I,
)
# As in `password`, `MY_ACCESS_TOKEN` and `not-needed`.
_WORDS = re.compile(
    rb"(?:(?:my|the|some|an?|db|user|admin|root|api|access|personal|github|gitlab|gh|hf|sk|test|not|no|needed|used|"
    rb"required|empty|none|null|password|passwd|pass|pwd|pw|secret|token|key|pat|foo|bar|x-oauth-basic)[_-]?){1,5}"
    rb"|[x*._-]*",
    re.I,
)
# Another variable, or a field of a template.
_REFERENCE = re.compile(rb"\$[A-Za-z_]\w*|%\w+%|%s|.*(?:\$[({]|%\(|\{.*\}|<.*>|\[.*\]|\.\.\.).*", re.DOTALL)
_SHORTEST_TOKEN = 16
_FEWEST_DIFFERENT_CHARACTERS = 6


def is_placeholder(secret: bytes) -> bool:
    is_monotonous = len(secret) >= _SHORTEST_TOKEN and len(set(secret)) < _FEWEST_DIFFERENT_CHARACTERS
    return is_monotonous or bool(_MARK.search(secret) or _WORDS.fullmatch(secret) or _REFERENCE.fullmatch(secret[:256]))
