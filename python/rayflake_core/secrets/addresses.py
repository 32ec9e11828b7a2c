"""Passwords and tokens in addresses: finding them, and taking them out."""

import re
from collections.abc import Iterator

from rayflake_core.secrets.randomness import looks_random
from rayflake_core.secrets.shapes import tokens_in

# Printable signs alone, since any bytes turn up in a model's weights. What follows is a host, not an image's digest.
_LOGIN = re.compile(
    rb"://([\w!$%&(-.;->\[\]^{-~]{0,256})"
    # A user may be a mail address.
    rb"(?:(?:(?<!/git)@[\w.-]{1,256})?:([\w!#-&(-.:-?\[\]^{-~]{0,2048}))?"
    rb"@(?!sha\d+:)(?=([\w$\[{%<][\w.-]*))"
)
_PASSWORD_IN_QUERY = re.compile(rb"""password=(?<=[?&]password=)([^\0- "#&'),;\\`\x7f-\xff]{1,256})""")
# A database's, since a README may have a meeting's link with its password.
_END_OF_ADDRESS = re.compile(rb"(?<!http)(?<!https)://[!#-&(-~]*\Z")
_LONGEST_ADDRESS = 512
# A port, and what follows the address.
_PORT = re.compile(rb"[0-9]{1,5}[?#,;)|]")
_TOKEN = re.compile(rb"[\w-]{20,}")
_PARAMETER = r"""(?<=[?&])([\w.-]+)=([^\s&#;"'\\]+)"""
_QUERY = r"""://[^\s#"'\\?]*+\?[^\s#"'\\]+"""
_NAMES_A_SECRET = r"token|key|secret|pass|pwd|auth|cred|sig|jwt|^(sas|pat|code)$"
# As a requirements file has it, and as uv encodes it.
_VARIABLE = r"\{|%7[Bb]"


def logins_in(content: bytes) -> Iterator[tuple[str, bytes]]:
    """Each one's kind, and the secret."""
    for found in _LOGIN.finditer(content) if b"@" in content else ():
        user, password, host = found.groups(b"")
        # As in guest:guest, which a server has when it is installed.
        if password and password != user and not _PORT.match(password):
            yield "a password in an address", password
        # Over ssh a user is only a name, and the key in Sentry's address is meant to be public.
        may_be_token = content.endswith((b"http", b"https"), 0, found.start()) and b"sentry" not in host
        if may_be_token and _TOKEN.fullmatch(user) and looks_random(user):
            yield "a token in an address", user
    for found in _PASSWORD_IN_QUERY.finditer(content):
        if _END_OF_ADDRESS.search(content, max(0, found.start() - _LONGEST_ADDRESS), found.start()):
            yield "a password in an address", found[1]


def without_query_secrets(text: str) -> str:
    """Each address keeps its query, but for the values that may let one in. A `${VARIABLE}` stays."""

    def parameter(found: re.Match[str]) -> str:
        value = found[2].encode(errors="replace")
        is_secret = re.search(_NAMES_A_SECRET, found[1].lower()) or any(tokens_in(value))
        return f"{found[1]}=REDACTED" if is_secret and not re.search(_VARIABLE, found[2]) else found[0]

    return re.sub(_QUERY, lambda query: re.sub(_PARAMETER, parameter, query[0]), text) if "?" in text else text
