"""Writes the image as nix2container describes one."""

import json
from pathlib import Path

from msgspec import Struct

from rayflake_core.cpu import CPU
from rayflake_core.layers.layout import CREATED


class Spec(Struct):
    layers: list[Path]


def build(spec: Spec, out: Path) -> None:
    image = {
        "version": 1,
        "image-config": json.loads((spec.layers[-1] / "config.json").read_bytes()),
        "layers": [
            json.loads((layer / "layer.json").read_bytes()) | {"layer-path": f"{layer}/layer"}
            for layer in spec.layers
            if (layer / "layer.json").exists()
        ],
        "arch": CPU.oci,
        "created": CREATED,
    }
    out.write_text(json.dumps(image, indent="\t"))
