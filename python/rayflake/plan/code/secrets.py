"""Secrets among a project's files, wherever one lies: by its name, and then by its content."""

import re
from pathlib import Path

from rayflake.model.package import without_logins
from rayflake.plan.code.patterns import RULES, Anywhere
from rayflake.plan.code.pieces import Content, blocks_of, in_utf8, overlapping, start_of
from rayflake_core.secrets.addresses import without_query_secrets
from rayflake_core.secrets.rule import UTF16_MARKS, Secret, is_text, secret_in

_is_private = Anywhere(RULES["private"])
_is_likely_private = Anywhere(RULES["likelyPrivate"])
_is_lock = Anywhere(RULES["locks"])
is_source = Anywhere(RULES["source"] + RULES["compiledSource"])

_END_OF_BACKUP = re.compile(f"(?:{RULES['endOfBackup']})$")
_LARGEST_CERTIFICATE = 2**22
_LOGIN = re.compile(r"://[^/\s\"']*@")
_REQUIREMENT_WITH_ADDRESS = re.compile(rb"(?m)^(?:-[eif]|--[a-z-]+|[\w.\[\],-]+ ?@)[ =]*[a-z+]+://")


def _is_certificate(file: Path) -> bool:
    if file.suffix != ".pem" or file.is_symlink() or not file.is_file():
        return False
    text = file.read_bytes() if file.stat().st_size < _LARGEST_CERTIFICATE else b""
    return b"PRIVATE KEY" not in text and (b"BEGIN CERTIFICATE" in text or b"PUBLIC KEY" in text)


def _sets_only_harmless_variables(file: Path) -> bool:
    """As a file does that a launch script gives to `uv run --env-file`. nix/project/planner-source.nix judges alike."""
    name = file.name.lower()
    if not re.fullmatch(RULES["variablesOfATask"], name) or re.fullmatch(RULES["variablesOfAStage"], name):
        return False
    text = file.read_bytes().decode(errors="replace") if file.is_file() and not file.is_symlink() else ""
    return "=" in text and all(re.fullmatch(RULES["harmlessVariable"], line) for line in text.split("\n"))


def is_named_like_a_secret(root: Path, path: str, *, is_folder: bool) -> bool:
    """secrets.py is code that handles secrets, and secrets/ may be a package of it."""
    name = path.lower()
    # The usual case, in short.
    if not is_folder and name.endswith(".py") and not _is_private(name):
        return False
    name = _END_OF_BACKUP.sub("", name)
    if _is_private(name):
        return not (_is_certificate(root / path) or _sets_only_harmless_variables(root / path))
    if is_folder:
        is_store = name.rpartition("/")[2].lstrip(".") in ("secret", "secrets", "credentials")
        return is_store and not any((root / path).glob("*.py"))
    return _is_likely_private(name) and not (is_source(path) or path.rpartition("/")[0].endswith(RULES["workflows"]))


def has_requirement_with_address(content: bytes) -> bool:
    """As a requirements file of any name may."""
    return b"://" in content and bool(_REQUIREMENT_WITH_ADDRESS.search(content))


def without_address_secrets(text: str) -> str:
    """For a list of dependencies, whose addresses may have a login, or a token in the query."""
    return without_query_secrets(without_logins(text) if _LOGIN.search(text) else text)


def secret_in_file(name: str, content: Content) -> Secret | None:
    if isinstance(content, bytes):
        return secret_in(content, is_lock=_is_lock(name))
    start, blocks = start_of(content), blocks_of(content)
    is_utf16 = start.startswith(UTF16_MARKS)
    # Whether it is text is for its start to say, and not each piece's.
    is_lock = _is_lock(name) or not (is_utf16 or is_text(start))
    for lines_above, piece in overlapping(in_utf8(blocks) if is_utf16 else blocks):
        if secret := secret_in(piece, is_lock=is_lock):
            return secret._replace(line=lines_above + secret.line)
    return None
