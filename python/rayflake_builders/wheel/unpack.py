"""Unpacks a compiled wheel that a builder imports. Python can't load an extension from a zip file."""

import zipfile
from pathlib import Path
from typing import Any


def build(spec: dict[str, Any], out: Path) -> None:
    with zipfile.ZipFile(spec["wheel"]) as archive:
        archive.extractall(out)
