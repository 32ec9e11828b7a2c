"""The secrets that training jobs hold most often, in places where the rule set would pass them over.

It wants a token to end a word of text, and AWS's two halves together. These count in a binary file and alone.
"""

import re
from collections.abc import Iterator

_AWS = "an AWS access key"
_GITHUB = "a GitHub token"
_HUGGING_FACE = "a Hugging Face token"
_WANDB = "a Weights & Biases key"

# Every pattern starts with plain text, which `re` finds many times faster than a choice or a lookbehind.
_SELF_NAMED = [
    (kind, re.compile(pattern + rb"(?![\w-])"))
    for kind, pattern in (
        (_HUGGING_FACE, rb"hf_([A-Za-z0-9]{34})"),
        (_GITHUB, rb"gh[pousr]_([A-Za-z0-9]{36,251})"),
        (_GITHUB, rb"github_pat_([A-Za-z0-9]{22}_[A-Za-z0-9]{59})"),
        ("a GitLab token", rb"glpat-([\w-]{20,300})"),
        # OpenAI's form, which many other services have taken.
        ("an API key", rb"sk-(?=[\w-]{0,200}?[A-Za-z0-9]{20})(?=[\w-]{0,200}?[0-9])([\w-]{20,300})"),
        (_WANDB, rb"wandb_v1_(\w{60,100})"),
        # A peptide is spelt without these, and a region's name without digits.
        (_AWS, rb"AKIA(?=[A-Z]{0,15}[0-9BJOUXZ])([A-Z0-9]{16})"),
        (_AWS, rb"ASIA(?=[A-Z]{0,15}[0-9])([A-Z0-9]{16})"),
    )
]
# Not the middle of a word or of base64, but `${NAME:-token}`, `\ntoken` in a notebook and `%3Dtoken` in a URL.
_WORD_START = re.compile(rb"(?<![\w-])|(?<=:-)|(?<=\\[nrt])|(?<=%[0-9A-F]{2})")

# What joins a name to its value in code, shell, TOML, YAML, JSON and a pod's `env`.
_IS = rb"(?:[\s\"'\\\]=:,-]|\bvalue\b|\bstr\b){1,80}"
_WANDB_KEY = rb"(?:local-)?([0-9a-f]{40})(?![\w-])"
# These look like any hash, so only a name beside one gives it away. They are matched in lower case.
_NAMED = [
    (kind, re.compile(pattern))
    for kind, pattern in (
        (_AWS, rb"secret(?:[_.-]?access)?[_.-]?key" + _IS + rb"(?![0-9a-f]{40})([a-z0-9/+]{40})(?![\w/+=-])"),
        (
            _WANDB,
            rb"wandb(?:(?:[_.-]?api)?[_.-]?(?:key|token)%b|\.login\([^()]{0,200}?[\"']| login(?: --[a-z]+)* "
            rb"|\.ai\s+login\s+\S{1,80}\s+password\s+)%b" % (_IS, _WANDB_KEY),
        ),
    )
]
# Other programs have a `secret_key` too.
_OF_AWS = re.compile(rb"(?:aws|s3)[_.-]?secret|secret[_.-]?access")

_KEY_HEADER = re.compile(rb"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
_LINE_BREAK = re.compile(rb"[\r\n]|\\[rn]")
_LONGEST_PREAMBLE = 4096

_PIECE = 1 << 20
_LONGEST_MATCH = 1024


def tokens_in(content: bytes) -> Iterator[tuple[str, bytes]]:
    """Each one's kind, and the secret."""
    for kind, pattern in _SELF_NAMED:
        for found in pattern.finditer(content):
            if _WORD_START.match(content, found.start()):
                yield kind, found[1]
    # In pieces, so that a big file is not held twice.
    for start in range(0, len(content), _PIECE):
        piece = content[max(0, start - _LONGEST_MATCH) : start + _PIECE + _LONGEST_MATCH].lower()
        first = min(start, _LONGEST_MATCH)
        for kind, pattern in _NAMED:
            for found in pattern.finditer(piece, first):
                around_name = piece[max(0, found.start() - 4) : found.start(1)]
                if found.start() < first + _PIECE and (kind != _AWS or _OF_AWS.search(around_name)):
                    yield kind, found[1]


def holds_private_key(content: bytes) -> bool:
    """The key's body must follow its header, so that code which only handles keys is let through."""
    for header in _KEY_HEADER.finditer(content):
        lines = (line.strip() for line in _LINE_BREAK.split(content[header.end() : header.end() + _LONGEST_PREAMBLE]))
        body = next((line for line in lines if line and not re.match(rb"[\w-]{1,40}:( |$)", line)), b"")
        if re.match(rb"[A-Za-z0-9+/]{40}", body):
            return True
    return False
