"""Unpacks the wheels that builders import. Python can't load an extension from a zip file."""

import zipfile
from pathlib import Path


def build(spec: dict[str, list[str]], out: Path) -> None:
    for wheel in spec["wheels"]:
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(out)
