"""Writes the image with its SOCI index manifest v2: an OCI index of the two, in which each names the other."""

import json
from pathlib import Path
from typing import Any

from rayflake_builders.image.oci_layout import MANIFEST, Layout
from rayflake_builders.lazy.spans import LONGEST_SPAN

_INDEX = "application/vnd.oci.image.index.v1+json"
_SOCI_INDEX = "application/vnd.amazon.soci.index.v2+json"
_PREFETCH = "application/vnd.amazon.soci.prefetch.v1+json"


def _annotations(values: dict[str, str]) -> dict[str, Any]:
    # Sorted as Go does: the snapshotter writes the index out again, and refuses it if its digest has changed.
    return {"annotations": {f"com.amazon.soci.{name}": value for name, value in sorted(values.items())}}


def _artifacts(layout: Layout, folder: Path, layer: dict[str, Any]) -> list[dict[str, Any]]:
    """A layer's index, and the list of its spans to fetch at once."""
    record, of_layer = json.loads((folder / "lazy.json").read_bytes()), {"image-layer-digest": layer["digest"]}
    facts = {"image-layer-mediaType": layer["mediaType"], "span-size": str(LONGEST_SPAN), "disable-xattrs": "true"}
    artifacts = [layout.link(folder / "ztoc", record, "application/octet-stream") | _annotations(of_layer | facts)]
    if runs := [{"start_span": first, "end_span": last} for first, last in record["prefetch"]]:
        artifacts.append(layout.add({"version": "1.0", "prefetch_spans": runs}, _PREFETCH) | _annotations(of_layer))
    return artifacts


def build(spec: dict[str, Any], out: Path) -> None:
    layout = Layout(out)
    image = layout.image_manifest(spec)
    artifacts = [
        artifact
        for folder, layer in zip(map(Path, spec["layers"]), image["layers"], strict=True)
        if (folder / "lazy.json").exists()
        for artifact in _artifacts(layout, folder, layer)
    ]
    manifest = {"schemaVersion": 2, "mediaType": MANIFEST, "config": layout.add({}, _SOCI_INDEX), "layers": artifacts}
    soci = layout.add(manifest | _annotations({"build-tool-identifier": "rayflake"}), MANIFEST)
    to_soci = _annotations({"index-digest": soci["digest"]})
    runnable = layout.add(image | to_soci, MANIFEST) | to_soci
    soci |= {"artifactType": _SOCI_INDEX} | _annotations({"image-manifest-digest": runnable["digest"]})
    # A runtime takes the first that fits its platform.
    manifests = [each | {"platform": {"architecture": spec["arch"], "os": "linux"}} for each in (runnable, soci)]
    layout.finish(layout.add({"schemaVersion": 2, "mediaType": _INDEX, "manifests": manifests}, _INDEX), spec["tag"])
