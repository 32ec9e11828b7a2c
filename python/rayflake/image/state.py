"""`.rayflake/` in a project: what the last build gave, and links that keep Nix's results from garbage collection.

Two builds may replace these at any moment. So each is read once, and trusted only for the key that it holds itself.
"""

import json
from pathlib import Path
from typing import Any

from msgspec import to_builtins

from rayflake.files import write_atomically
from rayflake.model.reading import digest_of


def key_of(*inputs: object) -> str:
    """The one kind of key: it names what is made of the inputs, on any machine. They include the maker's version."""
    return digest_of(to_builtins(inputs, enc_hook=str))[:32]


def recall(file: Path, key: str) -> dict[str, Any] | None:
    try:
        record = json.loads(file.read_bytes())
    except (OSError, ValueError):
        return None
    return record if isinstance(record, dict) and record.get("key") == key else None


def remember(file: Path, value: Any) -> None:
    write_atomically(file, json.dumps(value, indent=1).encode())
