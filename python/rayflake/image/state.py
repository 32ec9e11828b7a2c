"""`.rayflake/` in a project: links that keep its store paths from garbage collection, and what the last build gave.

Two builds may replace these at any moment. So each is read once, and trusted only for the key that it holds itself.
"""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any

from rayflake.files import write_atomically
from rayflake.flake import FLAKE
from rayflake.image.store_lock import share_store
from rayflake.model.project import Project

STATE_FOLDER = ".rayflake"


@cache
def own_digest() -> str:
    """Covers rayflake itself."""
    files = [
        FLAKE / "pyproject.toml",
        *(file for name in ("nix", "plans", "python") for file in (FLAKE / name).rglob("*.*")),
    ]
    files += (FLAKE / "nix/image/rootfs").rglob("*")
    digest = hashlib.sha256()
    for file in sorted(file for file in files if file.suffix != ".pyc" and file.is_file()):
        digest.update(hashlib.sha256(file.read_bytes()).digest() + file.name.encode())
    return digest.hexdigest()


def state_folder(project: Project, *below: str) -> Path:
    folder = project.path(STATE_FOLDER)
    folder.joinpath(*below).mkdir(parents=True, exist_ok=True)
    ignore = folder / ".gitignore"
    if not (ignore.exists() and ignore.stat().st_size):
        ignore.write_text("*\n")
    return folder.joinpath(*below)


def recall(file: Path, key: str) -> dict[str, Any] | None:
    # What the record names must outlast this build, which may never start Nix.
    share_store()
    try:
        record = json.loads(file.read_bytes())
    except (OSError, ValueError):
        return None
    return record if isinstance(record, dict) and record.get("key") == key else None


def remember(file: Path, value: Any) -> None:
    write_atomically(file, json.dumps(value, indent=1).encode())
