"""The tar of what a step wrote: its hashes, and how two of them differ."""

import hashlib
import tarfile
from collections.abc import Mapping
from pathlib import Path

from rayflake_core.audit.finding import printable

_MOST_NAMED = 30


def sha256_of(result: Path) -> str:
    with result.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def listing_of(result: Path) -> dict[str, str]:
    """A short hash for each path. It only tells a user where to look."""
    listing = {}
    with tarfile.open(result) as tar:
        for member in tar:
            digest = hashlib.sha256(ascii([member.type, member.mode, member.uid, member.linkname]).encode())
            content = tar.extractfile(member) if member.isfile() else None
            while content and (piece := content.read(2**20)):
                digest.update(piece)
            listing[printable(f"/{member.name}")] = digest.hexdigest()[:8]
    return listing


def differences(old: Mapping[str, str], new: Mapping[str, str]) -> str:
    paths = sorted(path for path in old.keys() | new.keys() if old.get(path) != new.get(path))
    lines = [f"  {'missing' if path not in new else 'new' if path not in old else 'changed'}: {path}" for path in paths]
    return "\n".join(lines[:_MOST_NAMED] + [f"  and {len(lines) - _MOST_NAMED} more"] * (len(lines) > _MOST_NAMED))
