"""Keeping secrets out of a manifest, which is committed, logged, and readable by all who can list its pods."""

import re
from collections.abc import Iterator
from typing import Any

from rayflake.tokens import token_in_variable
from rayflake_core.errors import UserError

# By its last word: TOKENIZERS_PARALLELISM, MAX_TOKENS and HF_TOKEN_PATH hold none.
_SECRET_NAME = re.compile(
    r"(?:TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|(?:API|ACCESS|SECRET|PRIVATE)_?KEY)$", re.I
)
# CACHE_KEY and FIRST_PASS end so too, so the value must also look random.
_DOUBTFUL_NAME = re.compile(r"(?:^|_)(?:KEY|PASS|PAT)$", re.I)
_RANDOM = re.compile(r"(?=[A-Za-z+/]{0,15}[0-9])[A-Za-z0-9+/]{16}")
# Nothing, a switch or a small number, a tokenizer's `<pad>`, another variable, or a file.
_HARMLESS = re.compile(r"|(?i:true|false|yes|no|on|off|none)|[0-9]{1,5}|<.*>|\[.*\]|\$(?:[({].*|[A-Z_][A-Z0-9_]*)")
_PATH = re.compile(r"(?:/[\w.-]+)+/[\w.-]{1,23}")
_BY_SHAPE = {
    "a password in an address": re.compile(r"://[^/\s@:]*:(?!\$)[^/\s@]+@"),
    "a private key": re.compile(r"PRIVATE KEY-----"),
    "an API key": re.compile(r"(?<![\w-])sk-(?=[\w-]*[A-Za-z0-9]{20})"),
}
_SHELL_VARIABLE = re.compile(r"""(?<![\w-])([A-Z][A-Z0-9_]*)=["']?([^\s"';]*)""")


def refuse_secret(where: str, name: str, value: str) -> None:
    """For a variable. The error names `where` and `name`, and never the value."""
    if kind := _secret_in(name, value):
        raise UserError(
            f"{f'{where} {name}'.strip()} holds {kind}, which all who can read the manifest would see. Keep it in a "
            "Secret, and pass --env-from-secret. On plain machines, have the job read it from a secret store."
        )


def refuse_secrets_in(where: str, content: Any) -> None:
    """For a shell command, or for all that a YAML file holds."""
    for name, value in _variables_in(content):
        refuse_secret(where, name, value)


def _variables_in(content: Any) -> Iterator[tuple[str, str]]:
    """A text that is no variable's value has an empty name."""
    if isinstance(content, str):
        yield from _SHELL_VARIABLE.findall(content)
        yield "", content
    elif isinstance(content, list):
        for each in content:
            yield from _variables_in(each)
    elif isinstance(content, dict):
        if isinstance(content.get("name"), str) and isinstance(content.get("value"), str):
            yield content["name"], content["value"]
        for key, each in content.items():
            # Kubernetes has keys such as `topologyKey` and `secret`, which only name things.
            if isinstance(each, str) and (key.isupper() or token_in_variable(key, each)):
                yield key, each
            yield from _variables_in(each)


def _secret_in(name: str, value: str) -> str | None:
    if token := token_in_variable(name, value):
        return token
    for kind, shape in _BY_SHAPE.items():
        if shape.search(value):
            return kind
    if _HARMLESS.fullmatch(value) or _PATH.fullmatch(value):
        return None
    if _SECRET_NAME.search(name) or (_DOUBTFUL_NAME.search(name) and _RANDOM.search(value)):
        return "a secret, to judge by its name"
    return None
