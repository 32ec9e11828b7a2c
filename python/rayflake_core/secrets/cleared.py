"""Remembering, in the user's cache, the digests of texts that hold no secret. So an edit scans only what it changed."""

import hashlib
import os
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

_SIZE = 16
_LARGEST_FILE = 2**22


def digest_of(text: bytes) -> bytes:
    return hashlib.sha256(text).digest()[:_SIZE]


@cache
def digest_of_rules() -> bytes:
    # By the names of its metadata, since importing it takes longer than the rest of a scan.
    library = find_spec("kingfisher_sdk")
    releases = Path(str(library and library.origin)).parent.parent.glob("kingfisher_secret_scanner-*")
    own = (file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py")))
    return digest_of(b"\0".join([*own, *sorted(os.fsencode(each.name) for each in releases)]))


class Cleared:
    """Its file holds the digest of the rules, and then the others. A build works without it, as in Nix's sandbox."""

    def __init__(self, name: str, rules: bytes) -> None:
        self._rules = rules[:_SIZE]
        # Path.home raises for a user with no name.
        cache_home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
        self._file = Path(cache_home, "rayflake/cleared", digest_of(os.fsencode(name)).hex())
        stored = b""
        with suppress(OSError):
            stored = self._file.read_bytes()
        self._is_current = stored.startswith(self._rules) and len(stored) % _SIZE == 0 and len(stored) < _LARGEST_FILE
        self._known = {stored[at : at + _SIZE] for at in range(0, len(stored) * self._is_current, _SIZE)}
        self._unsaved: list[bytes] = []

    def has(self, digest: bytes) -> bool:
        return digest[:_SIZE] in self._known

    def add(self, digest: bytes) -> None:
        self._known.add(digest[:_SIZE])
        self._unsaved.append(digest[:_SIZE])

    def save(self) -> None:
        if not self._file.is_absolute():
            return
        with suppress(OSError):
            self._file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            with self._file.open("ab" if self._is_current else "wb") as file:
                file.write(b"".join([self._rules] * (not self._is_current) + self._unsaved))
            self._is_current, self._unsaved = True, []
