"""Writes the image as an OCI layout. The layers are links, so it costs no space."""

import hashlib
import json
from pathlib import Path
from typing import Any

from rayflake_builders.image.image_json import describe_image

MANIFEST = "application/vnd.oci.image.manifest.v1+json"

Descriptor = dict[str, Any]


def _config_blob(image: dict[str, Any]) -> bytes:
    """Byte for byte what nix2container makes of the image's JSON."""
    config = {
        "created": image["created"],
        "architecture": image["arch"],
        "os": "linux",
        "config": image["image-config"],
        "rootfs": {"type": "layers", "diff_ids": [layer["diff_ids"] for layer in image["layers"]]},
        "history": [layer["History"] for layer in image["layers"]],
    }
    text = json.dumps(config, ensure_ascii=False, separators=(",", ":"))
    return text.translate({ord(sign): f"\\u{ord(sign):04x}" for sign in "<>&\u2028\u2029"}).encode()


class Layout:
    def __init__(self, folder: Path) -> None:
        self._folder, self._blobs = folder, folder / "blobs/sha256"
        self._blobs.mkdir(parents=True)

    def add(self, document: bytes | dict[str, Any], media_type: str) -> Descriptor:
        content = document if isinstance(document, bytes) else json.dumps(document, separators=(",", ":")).encode()
        digest = hashlib.sha256(content).hexdigest()
        (self._blobs / digest).write_bytes(content)
        return {"mediaType": media_type, "digest": f"sha256:{digest}", "size": len(content)}

    def link(self, file: Path, record: dict[str, Any], media_type: str) -> Descriptor:
        (self._blobs / record["digest"].removeprefix("sha256:")).symlink_to(file)
        return {"mediaType": media_type, "digest": record["digest"], "size": record["size"]}

    def image_manifest(self, spec: dict[str, Any]) -> dict[str, Any]:
        """Adds all that it names."""
        image = describe_image(spec)
        return {
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": self.add(_config_blob(image), "application/vnd.oci.image.config.v1+json"),
            "layers": [self.link(Path(layer["layer-path"]), layer, layer["mediatype"]) for layer in image["layers"]],
        }

    def finish(self, top: Descriptor, tag: str) -> None:
        named = top | {"annotations": {"org.opencontainers.image.ref.name": tag}}
        (self._folder / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": [named]}))
        (self._folder / "oci-layout").write_text(json.dumps({"imageLayoutVersion": "1.0.0"}))


def build(spec: dict[str, Any], out: Path) -> None:
    layout = Layout(out)
    layout.finish(layout.add(layout.image_manifest(spec), MANIFEST), spec["tag"])
