"""What a layer holds and who owns each file, gathered and then written as the blob, its record and its summary."""

import hashlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from rayflake_core.audit.summary import summarize
from rayflake_core.layers.blob import Entry
from rayflake_core.trees import files_under, plain_mode

CREATED = "1970-01-01T00:00:01Z"

# Writes the file `layer`, and returns the digest of its tar.
BlobWriter = Callable[[Mapping[str, Entry]], str]


class Contents:
    """Of two files for one path, the later wins. Files stay where they are until the layer is written."""

    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        self._claims: list[tuple[str, Path, str]] = []

    def add(self, path: str, entry: Entry, owner: str) -> None:
        self.entries[path] = entry
        if entry.source:
            self._claims.append((path, entry.source, owner))

    def add_tree(self, source: Path, target: str, owner: str, ids: str = "0:0") -> None:
        for file in files_under(source):
            path = f"{target.rstrip('/')}/{file.relative_to(source)}"
            self.add(path, Entry(file, plain_mode(file.lstat().st_mode), ids), owner)

    def write(self, name: str, out: Path, compression: str, write_blob: BlobWriter, **facts: Any) -> None:
        """`facts` are added to the summary."""
        out.mkdir()
        blob = out / "layer"
        diff_id = write_blob(self.entries)
        with blob.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        # As nix2container describes a layer, but for its path.
        record = {
            "digest": f"sha256:{digest}",
            "size": blob.stat().st_size,
            "diff_ids": f"sha256:{diff_id}",
            "mediatype": f"application/vnd.oci.image.layer.v1.tar+{compression}",
            "History": {"created": CREATED, "created_by": f"rayflake layer {name}"},
        }
        (out / "layer.json").write_text(json.dumps(record))
        (out / "summary.json").write_text(json.dumps(summarize(self._claims) | facts, separators=(",", ":")))
