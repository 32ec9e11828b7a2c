"""What an installed wheel says of itself and of the packages that it bundles. A layer keeps it."""

import re
import zipfile
from collections.abc import Iterator
from email.parser import HeaderParser
from pathlib import Path
from typing import Any

from rayflake_builders.wheel.footprint import footprint_of
from rayflake_core.trees import files_under

_FIELDS = ("name", "version", "license", "license-expression")


def _fields(metadata: Path) -> list[tuple[str, str]]:
    headers = HeaderParser().parsestr(metadata.read_text(encoding="utf-8", errors="replace")).items()
    return [(key, value) for key, value in headers if key.lower() in _FIELDS or value.startswith("License :: ")]


def _maven_artifacts(file: Path) -> Iterator[tuple[str, str, str]]:
    with zipfile.ZipFile(file) as jar:
        for member in jar.namelist():
            if pom := re.fullmatch(r"META-INF/maven/([^/]+)/([^/]+)/pom\.properties", member):
                for version in re.findall(r"^version=(\S+)", jar.read(member).decode("latin-1"), re.MULTILINE):
                    yield pom[1], pom[2], version


def declarations_in(prefix: Path) -> dict[str, Any]:
    files = list(files_under(prefix))
    own = sorted(prefix.glob("lib/python*/site-packages/*.dist-info/METADATA"))
    others = [
        file for file in files if file.name == "METADATA" and file.parent.suffix == ".dist-info" and file not in own
    ]
    jars = [file for file in files if file.suffix == ".jar" and zipfile.is_zipfile(file)]
    return {
        "own": _fields(own[0]) if own else None,
        "bundled": [_fields(file) for file in others],
        "maven": [artifact for jar in jars for artifact in _maven_artifacts(jar)],
        "footprint": footprint_of(prefix),
    }
