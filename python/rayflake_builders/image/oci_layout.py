"""Writes the image as an OCI layout."""

import json
from pathlib import Path

from msgspec import Struct

from rayflake_core.cpu import CPU
from rayflake_core.layers.image import write_image
from rayflake_core.layers.layout import layer_in


class Spec(Struct):
    layers: list[Path]
    tag: str
    lazy: bool


def build(spec: Spec, out: Path) -> None:
    settings = json.loads((spec.layers[-1] / "config.json").read_bytes())
    write_image(out, settings, list(map(layer_in, spec.layers)), CPU.oci, spec.tag, lazy=spec.lazy)
