"""Secrets in what a step wrote: those that it was given, and any other that the rule for secrets knows."""

import base64
import csv
import hashlib
import os
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from urllib.parse import quote_from_bytes

from rayflake_core.audit.finding import Finding, is_silenced, printable, stop_for
from rayflake_core.errors import BuildError
from rayflake_core.layers.tar import Entry
from rayflake_core.secrets.rule import PRIVATE_KEY, secret_in
from rayflake_core.secrets.shapes import holds_private_key

_PIECE = 2**24
_OVERLAP = 2**14


def forms_of(secret: bytes) -> list[bytes]:
    """As it is, as an address has it, and in base64 wherever it starts, as in a login that Docker or git has saved."""
    forms = [secret, quote_from_bytes(secret, safe="").encode()]
    for shift in range(3):
        # Only the signs that what stands before and after it cannot change.
        certain = slice(-(-shift * 4 // 3), (shift + len(secret)) * 4 // 3)
        forms.append(base64.b64encode(bytes(shift) + secret)[certain])
    return list(dict.fromkeys(forms))


def _pieces_of(source: Path) -> Iterator[bytes]:
    """They overlap. A model's weights may be larger than the memory."""
    if source.is_symlink():
        yield os.fsencode(os.readlink(source))  # noqa: PTH115
        return
    with source.open("rb") as file:
        while len(piece := file.read(_PIECE + _OVERLAP)) == _PIECE + _OVERLAP:
            yield piece
            file.seek(-_OVERLAP, os.SEEK_CUR)
        yield piece


def _as_published(files: Mapping[str, Path]) -> set[str]:
    """The files of installed wheels, which hold samples of every kind of key. The lock's packages are trusted too."""
    published = set()
    for path in (path for path in files if path.endswith(".dist-info/RECORD")):
        # Only an index's packages: this file says that one came from a folder or an address.
        if path.replace("/RECORD", "/direct_url.json") in files:
            continue
        published.add(path)
        for name, stated, *_ in (
            row for row in csv.reader(files[path].read_text(errors="replace").splitlines()) if len(row) > 1
        ):
            listed = posixpath.normpath(f"{path}/../../{name}")
            if (file := files.get(listed)) and not file.is_symlink():
                with file.open("rb") as content:
                    digest = base64.urlsafe_b64encode(hashlib.file_digest(content, "sha256").digest())
                published.update([listed] * (stated == f"sha256={digest.decode().rstrip('=')}"))
    return published


def _kind_in(path: str, piece: bytes) -> str | None:
    if holds_private_key(piece):
        return PRIVATE_KEY
    secret = secret_in(piece, is_lock=path.endswith((".lock", ".dist-info/RECORD")))
    return secret.kind if secret else None


def refuse_leaks(step: str, written: Mapping[str, Entry], given: Mapping[str, bytes], ignored: Sequence[str]) -> None:
    """`ignored` is the setting `ignore-findings`, which never lets a secret through that the step was `given`."""
    forms = [(name, form) for name, secret in given.items() for form in forms_of(secret)]

    def refuse_given(path: str, content: bytes) -> None:
        for name in (name for name, form in forms if form in content):
            for _, form in forms:
                path = path.replace(os.fsdecode(form), f"${name}")
            raise BuildError(f"the step `{step}` wrote the secret in {name} to {path}. Have it remove that file.")

    files = {path: entry.source for path, entry in sorted(written.items()) if isinstance(entry.source, Path)}
    for path in sorted(written):
        refuse_given(path, os.fsencode(path))
    published, findings = _as_published({path: file for path, file in files.items() if not file.is_symlink()}), []
    for path, file in files.items():
        name, kind = f"token:{printable(path)}", None
        is_judged = path not in published and not is_silenced(Finding(name, True, ""), ignored)
        for piece in _pieces_of(file) if forms or is_judged else ():
            refuse_given(path, piece)
            kind = kind or (_kind_in(path, piece) if is_judged else None)
        if kind:
            problem = f"the step `{step}` wrote {kind} to {printable(path)}. Have it remove that file."
            findings.append(Finding(name, True, problem))
    stop_for(findings)
