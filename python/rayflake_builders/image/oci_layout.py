"""Writes the image as an OCI layout."""

import json
from pathlib import Path
from typing import Any

from rayflake_core.layers.image import write_image
from rayflake_core.layers.layout import layer_in


def build(spec: dict[str, Any], out: Path) -> None:
    settings = json.loads(Path(spec["config"], "config.json").read_bytes())
    layers = [layer_in(Path(folder)) for folder in spec["layers"]]
    write_image(out, settings, layers, spec["arch"], spec["tag"], lazy=spec["lazy"])
