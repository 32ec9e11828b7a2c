"""What a layer holds and who owns each file, gathered and then written as the blob, its record and its summary."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from rayflake_core.audit.summary import summarize
from rayflake_core.errors import BuildError
from rayflake_core.layers.layout import write_record
from rayflake_core.layers.limits import why_no_layer_holds
from rayflake_core.layers.tar import Entry
from rayflake_core.trees import files_under, plain_mode

# Writes the file `layer`, and returns the digest of its tar.
BlobWriter = Callable[[Mapping[str, Entry]], str]

_FIXES = {
    "pypi": "Name it in the package's `leave-out`.",
    "conda": "Take that package out of `native-packages`.",
    "files": "Take it out of the archive, or have a step unpack what is needed.",
}


def _mode_of(entry: Entry) -> int:
    return entry.source.lstat().st_mode if isinstance(entry.source, Path) else 0


class Contents:
    """Of two files for one path, the later wins. Files stay where they are until the layer is written."""

    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        self._claims: list[tuple[str, Path, str]] = []

    def add(self, path: str, entry: Entry, owner: str) -> None:
        kind, _, name = owner.partition(":")
        # A step's tar was checked as it was written, and says with such names what the step deleted.
        if kind != "step" and (why := why_no_layer_holds(path, _mode_of(entry))):
            raise BuildError(f"{path}, of {name or kind}, {why}. {_FIXES.get(kind, 'Give it another name.')}")
        self.entries[path] = entry
        if isinstance(entry.source, Path):
            self._claims.append((path, entry.source, owner))

    def add_tree(self, source: Path, target: str, owner: str, ids: str = "0:0") -> None:
        for file in files_under(source):
            path = f"{target.rstrip('/')}/{file.relative_to(source)}"
            self.add(path, Entry(file, plain_mode(file.lstat().st_mode), ids), owner)

    def write(self, name: str, out: Path, compression: str, write_blob: BlobWriter, **facts: Any) -> None:
        """`facts` are added to the summary."""
        out.mkdir()
        # A step that wrote nothing adds no layer.
        if self.entries:
            write_record(name, out, compression, write_blob(self.entries))
        (out / "summary.json").write_text(json.dumps(summarize(self._claims) | facts, separators=(",", ":")))
