"""What an installed wheel says of itself and of the packages that it bundles. A layer keeps it."""

import re
import zipfile
from collections.abc import Iterator, Mapping
from email.message import Message
from email.parser import HeaderParser
from typing import Any

from rayflake_core.layers.sources import Content, content_of, opened
from rayflake_core.layers.tar import Entry
from rayflake_make.wheel.footprint import footprint_of

_FIELDS = ("name", "version", "license", "license-expression")
_OWN = re.compile(r"/usr/lib/python[^/]*/site-packages/[^/]*\.dist-info/METADATA")


def _headers(metadata: Content) -> Message:
    text = content_of(metadata).decode(errors="replace")
    return HeaderParser().parsestr(re.sub(r"\r\n?", "\n", text).partition("\n\n")[0])


def _fields(headers: Message) -> list[tuple[str, str]]:
    return [(key, value) for key, value in headers.items() if key.lower() in _FIELDS or value.startswith("License :: ")]


def _maven_artifacts(source: Content) -> Iterator[tuple[str, str, str]]:
    with opened(source) as file:
        if not zipfile.is_zipfile(file):
            return
        jar = zipfile.ZipFile(file)
        for member in jar.namelist():
            if pom := re.fullmatch(r"META-INF/maven/([^/]+)/([^/]+)/pom\.properties", member):
                for version in re.findall(r"^version=(\S+)", jar.read(member).decode("latin-1"), re.MULTILINE):
                    yield pom[1], pom[2], version


def declarations_in(entries: Mapping[str, Entry]) -> dict[str, Any]:
    files = {path: entry.source for path, entry in sorted(entries.items()) if entry.source is not None}
    metadata = {path: _headers(source) for path, source in files.items() if path.endswith(".dist-info/METADATA")}
    own = next((metadata[path] for path in metadata if _OWN.fullmatch(path)), None)
    return {
        "own": None if own is None else _fields(own),
        "requires": [] if own is None else own.get_all("Requires-Dist", []),
        "bundled": [_fields(headers) for path, headers in metadata.items() if not _OWN.fullmatch(path)],
        "maven": [each for path, source in files.items() if path.endswith(".jar") for each in _maven_artifacts(source)],
        "footprint": footprint_of(files),
    }
