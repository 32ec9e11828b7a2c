"""What a layer holds and who owns each file, gathered and then written as the blob and its documents."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rayflake_core.audit.summary import Claim, summarize
from rayflake_core.layers.layout import write_record
from rayflake_core.layers.limits import refuse_unheld
from rayflake_core.layers.tar import Entry, members_of, tar_chunks
from rayflake_make.blob import Blob
from rayflake_make.recipe import PYTHON_ROOT, START_PROFILE, Recipe


def write_documents(out: Path, **documents: Any) -> None:
    for name, document in documents.items():
        (out / f"{name}.json").write_text(json.dumps(document, separators=(",", ":")))


class Contents:
    """Of two files for one path, the later wins."""

    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        self.claims: list[Claim] = []

    def add(self, entries: Mapping[str, Entry], owner: str) -> "Contents":
        for path, entry in entries.items():
            refuse_unheld(path, 0, owner)
            self.entries[path] = entry
            if entry.source is not None:
                self.claims.append((path, entry.source, owner))
        return self

    def _write_blob(self, recipe: Recipe, out: Path) -> str:
        if recipe.packing.lazy:
            # Imported late: few images need its library.
            from rayflake_make.lazy.indexed import write_indexed

            return write_indexed(members_of(self.entries), PYTHON_ROOT / START_PROFILE, out)
        with (out / "layer").open("wb") as file:
            (blob := Blob(file, recipe.packing)).add(tar_chunks(members_of(self.entries)))
        return blob.diff_id

    def write(self, recipe: Recipe, out: Path, declared: Mapping[str, Any] | None = None, **facts: Any) -> None:
        """`declared` is what its wheels say of themselves. `facts` are added to the summary."""
        # A step that wrote nothing adds no layer.
        if self.entries:
            write_record(recipe.name, out, recipe.packing.compression, self._write_blob(recipe, out))
        write_documents(out, summary=summarize(self.claims) | facts, declared=declared or {})
