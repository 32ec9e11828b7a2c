"""Writes an image's SBOMs, for the CLI and as the builder of `IMAGE.sbom`."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rayflake.supply_chain.sbom import CYCLONEDX_FILE, SPDX_FILE
from rayflake.supply_chain.sbom.components import bill_for
from rayflake.supply_chain.sbom.cyclonedx import cyclonedx_document
from rayflake.supply_chain.sbom.spdx import spdx_document


def write_documents(inventory: dict[str, Any], declared: Iterable[dict[str, Any]], out: Path) -> None:
    """`declared` has each layer's declarations."""
    bill = bill_for(inventory, {name: wheel for layer in declared for name, wheel in layer.items()})
    out.mkdir()
    for name, document in ((SPDX_FILE, spdx_document(bill)), (CYCLONEDX_FILE, cyclonedx_document(bill))):
        (out / name).write_text(json.dumps(document, indent=1) + "\n")


def build(spec: dict[str, list[str]], out: Path) -> None:
    """The top layer has the inventory."""
    declared = (json.loads(Path(layer, "declared.json").read_bytes()) for layer in spec["layers"])
    write_documents(json.loads(Path(spec["layers"][-1], "inventory.json").read_bytes()), declared, out)
