"""The tables that rayflake ships. Nix gets what it needs of them through the plan."""

import json
from functools import cache
from pathlib import Path
from typing import Any

DATA = Path(__file__).parent


@cache
def table(name: str) -> Any:
    return json.loads((DATA / f"{name}.json").read_bytes())
