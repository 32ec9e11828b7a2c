"""Downloading as the user, so that their mirrors, passwords and certificates count and none reaches the store."""

import json
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rayflake.flake import pinned
from rayflake.image import nix
from rayflake.image.network_steps import RESULT
from rayflake.image.withheld import Withheld
from rayflake.locks.access import add_access
from rayflake.model.project import Project
from rayflake_builders.seed.plant import download_many


def _downloads_among(unbuilt: Sequence[str]) -> list[dict[str, Any]]:
    return [
        json.loads(variables["spec"]) | {"storeName": variables["name"], "path": variables["out"]}
        for variables in (nix.variables_of(unbuilt) if unbuilt else [])
        if "outputHash" in variables and "spec" in variables and variables["name"] != RESULT
    ]


def _download(artifacts: list[dict[str, Any]]) -> None:
    print(f"Files to download: {len(artifacts)}", file=sys.stderr)
    with tempfile.TemporaryDirectory() as scratch:
        download_many(artifacts, pinned("seed/seed.json")["fetcher"]["path"], Path(scratch), keep=False)


def fetch_missing(project: Project, lock: str, unbuilt: Sequence[str], withheld: Withheld | None = None) -> list[str]:
    """Adds the downloads among those derivations to the store, but for crates, and returns their paths."""
    if artifacts := [each for each in _downloads_among(unbuilt) if each["kind"] != "crate"]:
        artifacts = list(map(withheld.given_back_to, artifacts)) if withheld else artifacts
        add_access(project, lock, artifacts)
        _download(artifacts)
    return [artifact["path"] for artifact in artifacts]


def fetch_crates(unbuilt: Sequence[str]) -> list[str]:
    """They come after the other downloads, since the locked cargo says where they are."""
    if not (crates := [each for each in unbuilt if each.endswith(".crate.drv")]):
        return []
    from rayflake_builders.fetch.crate import as_download

    cargo = [each for each in unbuilt if each.endswith("-rust.drv")]
    with tempfile.TemporaryDirectory() as scratch:
        if cargo:
            nix.realise(cargo, len(nix.unbuilt(cargo)), Path(scratch, "cargo"))
        _download(artifacts := list(map(as_download, _downloads_among(crates))))
    return [artifact["path"] for artifact in artifacts]
