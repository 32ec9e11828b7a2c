"""Putting an image together from its finished parts. Nix and the CLI both do it here."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rayflake_core.layers.layout import MANIFEST, Layer, Layout
from rayflake_core.layers.soci import add_with_index


def write_image(
    folder: Path, settings: dict[str, Any], layers: Sequence[Layer], arch: str, tag: str, *, lazy: bool
) -> None:
    layout, layers = Layout(folder), [layer for layer in layers if layer.records]
    image = layout.image_manifest(settings, layers, arch)
    layout.finish(add_with_index(layout, image, layers, arch) if lazy else layout.add(image, MANIFEST), tag)
