"""An image with its SOCI index manifest v2: an OCI index of the two, in which each names the other."""

from collections.abc import Sequence
from typing import Any

from rayflake_core.layers.layout import INDEX, MANIFEST, Descriptor, Layer, Layout

# A span costs 32 KiB of index, which a node downloads before it starts. So those that a start doesn't read are long.
LONGEST_SPAN = 2**23

_SOCI_INDEX = "application/vnd.amazon.soci.index.v2+json"
_PREFETCH = "application/vnd.amazon.soci.prefetch.v1+json"


def _annotations(values: dict[str, str]) -> dict[str, Any]:
    # Sorted as Go does: the snapshotter writes the index out again, and refuses it if its digest has changed.
    return {"annotations": {f"com.amazon.soci.{name}": value for name, value in sorted(values.items())}}


def _artifacts(layout: Layout, layer: Layer, blob: Descriptor) -> list[Descriptor]:
    """The list of a layer's spans to fetch at once, and then its index.

    soci-snapshotter up to 0.12.1 takes the last descriptor that names a layer for its index, whatever its type.
    """
    record, of_layer = layer.records["ztoc"], {"image-layer-digest": blob["digest"]}
    facts = {"image-layer-mediaType": blob["mediaType"], "span-size": str(LONGEST_SPAN), "disable-xattrs": "true"}
    runs = [{"start_span": first, "end_span": last} for first, last in record["prefetch"]]
    prefetch = (
        [layout.add({"version": "1.0", "prefetch_spans": runs}, _PREFETCH) | _annotations(of_layer)] if runs else []
    )
    return [*prefetch, layout.link(layer, "ztoc", "application/octet-stream") | _annotations(of_layer | facts)]


def add_with_index(layout: Layout, image: dict[str, Any], layers: Sequence[Layer], arch: str) -> Descriptor:
    artifacts = [
        artifact
        for layer, blob in zip(layers, image["layers"], strict=True)
        if "ztoc" in layer.records
        for artifact in _artifacts(layout, layer, blob)
    ]
    manifest = {"schemaVersion": 2, "mediaType": MANIFEST, "config": layout.add({}, _SOCI_INDEX), "layers": artifacts}
    soci = layout.add(manifest | _annotations({"build-tool-identifier": "rayflake"}), MANIFEST)
    to_soci = _annotations({"index-digest": soci["digest"]})
    runnable = layout.add(image | to_soci, MANIFEST) | to_soci
    soci |= {"artifactType": _SOCI_INDEX} | _annotations({"image-manifest-digest": runnable["digest"]})
    # A runtime takes the first that fits its platform.
    manifests = [each | {"platform": {"architecture": arch, "os": "linux"}} for each in (runnable, soci)]
    return layout.add({"schemaVersion": 2, "mediaType": INDEX, "manifests": manifests}, INDEX)
