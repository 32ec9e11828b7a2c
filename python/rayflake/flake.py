"""Where rayflake's own Nix files and stock locks are."""

import json
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).resolve().parent

# A wheel carries the flake inside the package; in a checkout the package is inside the flake.
FLAKE = _PACKAGE / "_flake" if (_PACKAGE / "_flake").is_dir() else _PACKAGE.parent.parent


def pinned(name: str) -> Any:
    """A JSON file of pins, below nix/."""
    return json.loads((FLAKE / "nix" / name).read_bytes())
