"""Writing an image as one file, which appears whole or not at all."""

import io
import json
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from rayflake.image.one_file.merging import Members, members_in, merged_tar
from rayflake.image.one_file.runtimes import MOUNT_POINTS, Kind, Settings, runtime_files, sif_documents
from rayflake.image.one_file.sif import sif_start, squashfs_offset
from rayflake.image.one_file.squashfs import write_squashfs
from rayflake.registry.progress import progress
from rayflake_core.cpu import CPU
from rayflake_core.layers.layout import INDEX, blob_path, top_of
from rayflake_core.layers.sources import opened
from rayflake_core.layers.tar import Entry, members_of

# Each blob with its media type, bottom first.
Blobs = Sequence[tuple[Path, str]]

# A writer may be on another machine, so only its silence tells that it was killed.
_SILENT_SECONDS = 3600


def _members(entries: Mapping[str, Entry]) -> Members:
    for member, source in members_of(entries):
        with opened(source) if source and member.isfile() else io.BytesIO() as content:
            yield member, content


@contextmanager
def _appearing(target: Path) -> Iterator[Path]:
    """A job that has the old file open keeps reading that."""
    target.parent.mkdir(parents=True, exist_ok=True)
    for left in target.parent.glob(".rayflake-*.partial"):
        with suppress(OSError):
            if left.stat().st_mtime < time.time() - _SILENT_SECONDS:
                left.unlink()
    partial = target.with_name(f".rayflake-{os.urandom(8).hex()}.partial")
    try:
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def write_file(
    target: Path,
    kind: Kind,
    blobs: Blobs,
    settings: Settings,
    sqfstar: Path,
    *,
    digest: str | None = None,
    extras: Mapping[str, Entry] = {},
) -> None:
    """`extras` lie below the layers, so a path that the image has keeps its content."""
    documents = sif_documents(settings, digest)
    offset = squashfs_offset(documents) if kind == "sif" else 0
    total = sum(blob.stat().st_size for blob, _ in blobs)
    with _appearing(target) as partial, progress(f"Writing {target.name} from the layers", total) as new_meter:
        layers = [members_in(blob, media_type, new_meter()) for blob, media_type in reversed(blobs)]
        above, below = runtime_files(kind, settings, digest), {**MOUNT_POINTS, **extras}
        write_squashfs(sqfstar, merged_tar([_members(above), *layers, _members(below)]), partial, offset)
        if kind == "sif":
            with partial.open("r+b") as file:
                file.write(sif_start(documents, partial.stat().st_size - offset, CPU.oci, digest or target.name))


def write_layout_as_file(oci: Path, target: Path, kind: Kind, sqfstar: Path) -> None:
    def document(descriptor: Mapping[str, Any]) -> Any:
        return json.loads(blob_path(oci, descriptor["digest"]).read_bytes())

    top = top_of(oci)
    # A lazy image is an index, of the image and then its SOCI index.
    manifest = document(document(top)["manifests"][0] if top["mediaType"] == INDEX else top)
    blobs = [(blob_path(oci, layer["digest"]), layer["mediaType"]) for layer in manifest["layers"]]
    write_file(target.resolve(), kind, blobs, document(manifest["config"])["config"], sqfstar, digest=top["digest"])
