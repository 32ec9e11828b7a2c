"""SBOMs made without Nix."""

import json
import tempfile
from pathlib import Path

from rayflake.supply_chain.sbom.builder import build
from rayflake_builders.wheel.declarations import declarations_in


def write_sboms(spec, out):
    """`spec` has the inventory, and the prefix that each of the `wheels` is installed in."""
    declared = {name: declarations_in(Path(prefix)) for name, prefix in spec["wheels"].items()}
    with tempfile.TemporaryDirectory() as layer:
        Path(layer, "declared.json").write_text(json.dumps(declared))
        build({"inventory": spec["inventory"], "layers": [layer]}, out)
