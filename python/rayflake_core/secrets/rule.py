"""Whether a text holds a secret. A finding stops a command, so only a sure one counts. No result shows the secret."""

import binascii
import codecs
import re
from collections.abc import Iterator
from typing import NamedTuple

from rayflake_core.secrets.addresses import logins_in
from rayflake_core.secrets.placeholders import is_placeholder
from rayflake_core.secrets.randomness import random_runs
from rayflake_core.secrets.shapes import holds_private_key, tokens_in

PRIVATE_KEY = "a private key"
UTF16_MARKS = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE
# It only looks at the value, which may set another. One that starts with `$` or a backtick is not in the command.
_SHELL_VARIABLE = re.compile(
    r"""(?<![\w-])([A-Z][A-Z0-9_]*)=(?!["']?[$`])(?=(?:"(\w[^"]*)"|'(\w[^']*)'|["']?([^\s"';]*)))"""
)
_START_OF_TEXT = 8192


class Secret(NamedTuple):
    # In words that can be printed: "a GitHub token".
    kind: str
    line: int


def is_text(content: bytes) -> bool:
    return b"\0" not in content[:_START_OF_TEXT]


def _candidates(content: bytes, *, is_lock: bool) -> Iterator[tuple[str, bytes]]:
    yield from tokens_in(content)
    yield from logins_in(content)
    # A lock and a program are full of hashes and symbols, which look as random as a token.
    if not is_lock and is_text(content) and any(random_runs(content)):
        # Imported late, here and below: most edits need neither.
        from rayflake_core.secrets.names import assigned_secrets_in
        from rayflake_core.secrets.rule_set import findings_in

        yield from findings_in(content)
        yield from assigned_secrets_in(content)


def _line_of(secret: bytes, content: bytes) -> int:
    # A short password may also stand elsewhere, as a word. The rule set also looks into base64.
    in_address = max(content.find(form % secret) for form in (b":%b@", b"password=%b"))
    at = in_address if in_address >= 0 else content.lower().find(secret.lower())
    if at < 0:
        at = max(content.find(binascii.b2a_base64(secret[start:], newline=False)[:-4]) for start in range(3))
    return content.count(b"\n", 0, at) + 1


def secret_in(content: bytes, *, is_lock: bool = False) -> Secret | None:
    """For a file. Ask `holds_private_key` too: a file with a key can stay out, where a token stops the build."""
    if content.startswith(UTF16_MARKS):
        content = content.decode("utf-16", "replace").encode()
    for kind, secret in _candidates(content, is_lock=is_lock):
        if not is_placeholder(secret):
            return Secret(kind, _line_of(secret, content))
    return None


def secret_in_variable(name: str, value: str) -> str | None:
    """The kind of secret in a variable, a label or a setting. There the name is sure to be the value's."""
    from rayflake_core.secrets.names import is_secret_by_name

    text = f"{name}={value}".encode(errors="replace")
    if holds_private_key(text) or "PRIVATE KEY-----" in value:
        return PRIVATE_KEY
    if secret := secret_in(text):
        return secret.kind
    return "a secret, to judge by its name" if is_secret_by_name(name, value) else None


def variables_in_command(command: str) -> Iterator[tuple[str, str]]:
    """Those that a shell command sets, its arguments that may be secrets, and last the whole command, with no name."""
    from rayflake_core.secrets.names import arguments_named_like_secrets

    yield from ((name, "".join(value)) for name, *value in _SHELL_VARIABLE.findall(command))
    yield from arguments_named_like_secrets(command)
    yield "", command


def secret_in_command(command: str) -> str | None:
    return next(filter(None, (secret_in_variable(*each) for each in variables_in_command(command))), None)
