"""An image's parts: each layer but the code's, with its documents. Together they are its base."""

import hashlib
import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from rayflake.image.local_cache import add_file, cached_file, local_cache
from rayflake.registry.push import fetch_blob
from rayflake.registry.repository import Repository
from rayflake_core.layers.layout import BLOB_RECORDS, Layer
from rayflake_core.trees import files_under

Files = Mapping[str, bytes]

# A part's small files, which are all that it takes to put an image together.
RECORDS = (*BLOB_RECORDS.values(), "config.json", "findings.json", "workspace.json")


@dataclass(frozen=True)
class Origin:
    """Where a reused part is."""

    repository: Repository
    # The digest of its entry.
    entry: str
    read: Callable[[], Files]


@dataclass(frozen=True)
class Part:
    name: str
    # The hash of all that goes into it.
    key: str
    records: Files
    # In the cache. A reused part has none.
    folder: Path | None
    origin: Origin | None = None
    _documents: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)

    @property
    def is_layer(self) -> bool:
        """A step that wrote nothing is none."""
        return BLOB_RECORDS["layer"] in self.records

    @property
    def layer(self) -> Layer:
        records = {blob: json.loads(self.records[name]) for blob, name in BLOB_RECORDS.items() if name in self.records}
        return Layer(records, self.folder)

    @property
    def blobs(self) -> dict[str, int]:
        """Sizes, by digest."""
        return {record["digest"]: record["size"] for record in self.layer.records.values()}

    def files(self) -> Files:
        """All but the blobs."""
        if self.folder is None:
            assert self.origin
            return self.origin.read()
        found = {str(file.relative_to(self.folder)): file for file in files_under(self.folder)}
        return {name: file.read_bytes() for name, file in found.items() if name not in BLOB_RECORDS}

    def _read(self, name: str) -> bytes:
        return self.records.get(name) or ((self.folder / name).read_bytes() if self.folder else self.files()[name])

    def document(self, name: str) -> Any:
        if name not in self._documents:
            self._documents[name] = json.loads(self._read(name))
        return self._documents[name]

    @cached_property
    def digest(self) -> str:
        """Of all that another layer's maker may read of it."""
        names = ["summary.json", "declared.json", *[BLOB_RECORDS["layer"]] * self.is_layer]
        return hashlib.sha256(b"\0".join(map(self._read, names))).hexdigest()

    def blob(self) -> Path:
        """That of a reused part is downloaded."""
        if self.folder:
            return self.folder / "layer"
        assert self.origin
        record = self.layer.records["layer"]
        if file := cached_file(sha256 := record["digest"].partition(":")[2]):
            return file
        with local_cache().scratch() as scratch:
            fetch_blob(self.origin.repository, record["digest"], record["size"], scratch / "blob", lambda _: None)
            return add_file(scratch / "blob", sha256)


def part_in(folder: Path, name: str, key: str) -> Part:
    files = (file for file in folder.iterdir() if file.name in RECORDS)
    return Part(name, key, {file.name: file.read_bytes() for file in sorted(files)}, folder)


@dataclass(frozen=True)
class Base:
    key: str
    parts: Sequence[Part]

    @property
    def layers(self) -> list[Part]:
        """Bottom first. The code goes below the last."""
        return [part for part in self.parts if part.is_layer]

    def has_any_in_workspace(self, names: Collection[str]) -> bool:
        listed = (part.document("workspace.json") for part in self.parts if "workspace.json" in part.records)
        return any(name in names for written in listed for name in written)

    def with_record(self, name: str) -> Part:
        return next(part for part in self.parts if name in part.records)

    @property
    def origins(self) -> dict[str, Repository]:
        return {digest: part.origin.repository for part in self.parts if part.origin for digest in part.blobs}
