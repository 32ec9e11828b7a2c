"""`.rayflake/` in a project: links that keep its store paths from garbage collection, and what the last build gave.

Two builds may replace these at any moment. So each is read once, and trusted only for the key that it holds itself.
"""

import hashlib
import json
import os
from functools import cache
from pathlib import Path
from typing import Any

from rayflake.files import write_atomically
from rayflake.flake import FLAKE
from rayflake.image.store_lock import share_store
from rayflake.model.project import STATE_FOLDER, Project
from rayflake.model.reading import digest_of


@cache
def own_digest() -> str:
    """Covers rayflake itself, and is the same for a checkout and for what pip or Nix has installed of it."""
    names = ["pyproject.toml"]
    for top in ("nix", "plans", "python"):
        for folder, folders, files in os.walk(FLAKE / top):
            folders[:] = (name for name in folders if name != "__pycache__")
            names += (f"{folder[len(str(FLAKE)) + 1 :]}/{name}" for name in files if name != ".DS_Store")
    digest = hashlib.sha256()
    for name in sorted(names):
        with open(f"{FLAKE}/{name}", "rb", buffering=0) as file:  # noqa: PTH123
            digest.update(hashlib.sha256(file.read()).digest() + os.fsencode(name))
    return digest.hexdigest()


def key_of(*inputs: object) -> str:
    """Names what this rayflake makes of the inputs, on any machine."""
    return digest_of([own_digest(), *inputs])[:32]


def local_key(project: Project, key: str) -> str:
    """The folder counts: a project that was moved or copied has links that Nix doesn't know as roots."""
    return digest_of([key, project.folder])


def state_folder(project: Project, *below: str) -> Path:
    (folder := project.state.joinpath(*below)).mkdir(parents=True, exist_ok=True)
    ignore = project.path(STATE_FOLDER) / ".gitignore"
    if not (ignore.exists() and ignore.stat().st_size):
        ignore.write_text("*\n")
    return folder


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
