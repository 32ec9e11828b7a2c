"""Writes the image as nix2container describes one."""

import json
from pathlib import Path
from typing import Any

from rayflake_core.layers.layout import CREATED


def describe_image(spec: dict[str, Any]) -> dict[str, Any]:
    return {
        "version": 1,
        "image-config": json.loads(Path(spec["config"], "config.json").read_bytes()),
        "layers": [
            json.loads(Path(layer, "layer.json").read_bytes()) | {"layer-path": f"{layer}/layer"}
            for layer in spec["layers"]
            if Path(layer, "layer.json").exists()
        ],
        "arch": spec["arch"],
        "created": CREATED,
    }


def build(spec: dict[str, Any], out: Path) -> None:
    out.write_text(json.dumps(describe_image(spec), indent="\t"))
