"""Passwords and tokens in addresses: finding them, and taking them out."""

import re
from collections.abc import Iterator

from rayflake_core.secrets.placeholders import is_placeholder
from rayflake_core.secrets.randomness import looks_random

# Printable signs alone, since any bytes turn up in a model's weights. What follows is a host, not an image's digest.
_SIGN = rb"""[^\x00-\x20\x7f-\xff/@"'`\\%b]"""
_LOGIN = re.compile(
    rb"://(%b{0,256})(?::(%b{0,2048}))?@(?!sha\d+:)(?=([\w$\[{%%<][\w.-]*))" % (_SIGN % b":?#", _SIGN % b"")
)
# A port, and what follows the address.
_PORT = re.compile(rb"[0-9]{1,5}[?#,;)|]")
_SHORTEST_TOKEN = 20
_PARAMETER = re.compile(r"""(?<=[?&])([\w.-]+)=([^\s&#;"'\\]+)""")
_QUERY = re.compile(r"""://[^\s#"'\\?]*+\?[^\s#"'\\]+""")
_NAMES_A_SECRET = re.compile(r"token|key|secret|pass|pwd|auth|cred|sig|jwt|^(sas|pat|code)$", re.I)
WITHHELD = "REDACTED"


def logins_in(content: bytes) -> Iterator[tuple[str, bytes]]:
    """Each one's kind, and the secret."""
    for user, password, host in (found.groups(b"") for found in _LOGIN.finditer(content)) if b"@" in content else ():
        # As in guest:guest, which a server has when it is installed.
        if password and password != user and not _PORT.match(password):
            yield "a password in an address", password
        # The key in Sentry's address is meant to be public.
        if len(user) >= _SHORTEST_TOKEN and user.translate(None, b"_-").isalnum() and b"sentry" not in host:
            yield from [("a token in an address", user)] * looks_random(user)


def without_query_secrets(text: str) -> str:
    """Each address keeps its query, but for the values that may let one in. A `${VARIABLE}` stays."""

    def parameter(found: re.Match[str]) -> str:
        value = found[2].encode(errors="replace")
        is_random = len(value) >= _SHORTEST_TOKEN and looks_random(value) and not re.fullmatch(rb"[0-9a-f]+", value)
        is_secret = (_NAMES_A_SECRET.search(found[1]) or is_random) and not is_placeholder(value)
        return f"{found[1]}={WITHHELD}" if is_secret else found[0]

    return _QUERY.sub(lambda query: _PARAMETER.sub(parameter, query[0]), text) if "?" in text else text
