"""An image as an OCI layout. Its layers are links, so it costs no space."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

MANIFEST = "application/vnd.oci.image.manifest.v1+json"
INDEX = "application/vnd.oci.image.index.v1+json"
REF_NAME = "org.opencontainers.image.ref.name"
CREATED = "1970-01-01T00:00:01Z"
# The files of a layer's folder that the image has as blobs, and the records of their digests.
BLOB_RECORDS = {"layer": "layer.json", "ztoc": "lazy.json"}

Descriptor = dict[str, Any]


class Layer(NamedTuple):
    # By the blob's file. Only a big layer of a lazy image has a `ztoc`.
    records: dict[str, dict[str, Any]]
    # None where this machine lacks the blobs. The layout then names them all the same.
    folder: Path | None


def layer_in(folder: Path) -> Layer:
    records = ((blob, folder / name) for blob, name in BLOB_RECORDS.items())
    return Layer({blob: json.loads(file.read_bytes()) for blob, file in records if file.exists()}, folder)


def write_record(name: str, folder: Path, compression: str, diff_id: str) -> None:
    """Of the file `layer`. It is as nix2container describes one, but for its path."""
    with (folder / "layer").open("rb") as file:
        digest, size = hashlib.file_digest(file, "sha256").hexdigest(), file.tell()
    record = {
        "digest": f"sha256:{digest}",
        "size": size,
        "diff_ids": f"sha256:{diff_id}",
        "mediatype": f"application/vnd.oci.image.layer.v1.tar+{compression}",
        "History": {"created": CREATED, "created_by": f"rayflake layer {name}"},
    }
    (folder / BLOB_RECORDS["layer"]).write_text(json.dumps(record))


def digest_of_bytes(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def blob_path(layout: Path, digest: str) -> Path:
    return layout.joinpath("blobs", *digest.split(":"))


def top_of(layout: Path) -> Descriptor:
    """The one image of a layout that rayflake wrote."""
    (descriptor,) = json.loads((layout / "index.json").read_bytes())["manifests"]
    return dict(descriptor)


def _config_blob(settings: dict[str, Any], records: Sequence[dict[str, Any]], arch: str) -> bytes:
    """Byte for byte what nix2container makes of the image's JSON."""
    config = {
        "created": CREATED,
        "architecture": arch,
        "os": "linux",
        "config": settings,
        "rootfs": {"type": "layers", "diff_ids": [record["diff_ids"] for record in records]},
        "history": [record["History"] for record in records],
    }
    text = json.dumps(config, ensure_ascii=False, separators=(",", ":"))
    return text.translate({ord(sign): f"\\u{ord(sign):04x}" for sign in "<>&\u2028\u2029"}).encode()


class Layout:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        (folder / "blobs/sha256").mkdir(parents=True)

    def add(self, document: bytes | dict[str, Any], media_type: str) -> Descriptor:
        content = document if isinstance(document, bytes) else json.dumps(document, separators=(",", ":")).encode()
        blob_path(self._folder, digest := digest_of_bytes(content)).write_bytes(content)
        return {"mediaType": media_type, "digest": digest, "size": len(content)}

    def link(self, layer: Layer, blob: str, media_type: str) -> Descriptor:
        record = layer.records[blob]
        if layer.folder and not (link := blob_path(self._folder, record["digest"])).is_symlink():
            link.symlink_to(layer.folder / blob)
        return {"mediaType": media_type, "digest": record["digest"], "size": record["size"]}

    def image_manifest(self, settings: dict[str, Any], layers: Sequence[Layer], arch: str) -> dict[str, Any]:
        """Adds all that it names."""
        config = _config_blob(settings, [layer.records["layer"] for layer in layers], arch)
        return {
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": self.add(config, "application/vnd.oci.image.config.v1+json"),
            "layers": [self.link(layer, "layer", layer.records["layer"]["mediatype"]) for layer in layers],
        }

    def finish(self, top: Descriptor, tag: str) -> None:
        named = top | {"annotations": {REF_NAME: tag}}
        (self._folder / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": [named]}))
        (self._folder / "oci-layout").write_text(json.dumps({"imageLayoutVersion": "1.0.0"}))
