"""SBOMs made without Nix."""

from pathlib import Path

from rayflake.supply_chain.sbom.builder import write_documents
from rayflake_core.layers.sources import entries_in
from rayflake_make.wheel.declarations import declarations_in


def write_sboms(spec, out):
    """`spec` has the inventory, and the prefix that each of the `wheels` is installed in."""
    declared = {name: declarations_in(entries_in(Path(prefix), "/usr/")) for name, prefix in spec["wheels"].items()}
    write_documents(spec["inventory"], [declared], out)
