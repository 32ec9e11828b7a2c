"""The one rule for secrets, wherever a file lies: its name, and then its content."""

import re
from pathlib import Path

from rayflake.model.package import without_logins
from rayflake.plan.code.patterns import RULES, Anywhere

_is_private = Anywhere(RULES["private"])
_is_likely_private = Anywhere(RULES["likelyPrivate"])
is_source = Anywhere(RULES["source"] + RULES["compiledSource"])

_LARGEST_CERTIFICATE = 2**22
_KEY_HEADER = re.compile(rb"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
_LINE_BREAK = re.compile(rb"[\r\n]|\\[rn]")
_LONGEST_PREAMBLE = 4096
_INDEX_LOGIN = re.compile(
    rb"(?:index[-_]url|INDEX(?:_URL)?|find-links|-i)[\s=:\"']{1,9}https?://[^\s/:@]*:[^\s/@$<{%*][^\s/@]*@"
)


def _is_certificate(file: Path) -> bool:
    if file.suffix != ".pem" or file.is_symlink() or not file.is_file():
        return False
    text = file.read_bytes() if file.stat().st_size < _LARGEST_CERTIFICATE else b""
    return b"PRIVATE KEY" not in text and (b"BEGIN CERTIFICATE" in text or b"PUBLIC KEY" in text)


def is_named_like_a_secret(root: Path, path: str, *, is_folder: bool) -> bool:
    """secrets.py is code that handles secrets, and secrets/ may be a package of it."""
    if _is_private(path.lower()):
        return not _is_certificate(root / path)
    if is_folder:
        is_store = path.lower().rpartition("/")[2].lstrip(".") in ("secret", "secrets", "credentials")
        return is_store and not any((root / path).glob("*.py"))
    return _is_likely_private(path.lower()) and not is_source(path)


def holds_private_key(content: bytes) -> bool:
    """The key's body must follow its header, so that code which only handles keys is let through."""
    for header in _KEY_HEADER.finditer(content):
        lines = (line.strip() for line in _LINE_BREAK.split(content[header.end() : header.end() + _LONGEST_PREAMBLE]))
        body = next((line for line in lines if line and not re.match(rb"[\w-]{1,40}:( |$)", line)), b"")
        if re.match(rb"[A-Za-z0-9+/]{40}", body):
            return True
    return False


def has_index_password(content: bytes) -> bool:
    """As in `pip install -i https://me:PASSWORD@host`. A variable in its place is none."""
    return b"://" in content and b"@" in content and bool(_INDEX_LOGIN.search(content))


def without_address_secrets(text: str) -> str:
    """For a list of dependencies. One that is given by its address may have a token in the query too."""
    return re.sub(r"(@\s*[a-z+]+://[^\s?\"']+)\?[^\s#;\"']*", r"\1", without_logins(text))
