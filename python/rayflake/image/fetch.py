"""Giving Nix its downloads as the user, so that their mirrors and passwords count, and stay out of the store."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

from rayflake.flake import pinned
from rayflake.image import nix
from rayflake.image.downloads import Artifact, Downloads
from rayflake.image.withheld import Withheld
from rayflake_builders.seed.plant import download_many


def _downloads_among(unbuilt: Sequence[str]) -> list[Artifact]:
    found = (each for each in (nix.variables_of(unbuilt) if unbuilt else []) if {"outputHash", "spec"} <= each.keys())
    artifacts = (json.loads(each["spec"]) | {"storeName": each["name"], "path": each["out"]} for each in found)
    return [each for each in artifacts if "kind" in each]


def _add_to_store(artifacts: list[Artifact]) -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        download_many(artifacts, pinned("seed/seed.json")["fetcher"]["path"], Path(scratch), keep=False)
    return [each["path"] for each in artifacts]


def fetch_missing(unbuilt: Sequence[str], downloads: Downloads, withheld: Withheld) -> list[str]:
    """Adds the downloads among those derivations to the store, but for crates, and returns their paths."""
    artifacts = [withheld.given_back_to(each) for each in _downloads_among(unbuilt) if each["kind"] != "crate"]
    # Through the cache, which has the native packages already. A release may be pinned by its folder's hash.
    files = [each for each in artifacts if each["kind"] != "release"]
    for artifact, file in zip(files, downloads.files(files), strict=True):
        artifact |= {"kind": "url", "url": file.as_uri(), "index": None}
    return _add_to_store(artifacts) if artifacts else []


def fetch_crates(unbuilt: Sequence[str]) -> list[str]:
    """They come after the other downloads, since the locked cargo says where they are."""
    if not (crates := [each for each in unbuilt if each.endswith(".crate.drv")]):
        return []
    from rayflake_builders.fetch.crate import as_download

    cargo = [each for each in unbuilt if each.endswith("-rust.drv")]
    with tempfile.TemporaryDirectory() as scratch:
        if cargo:
            nix.realise(cargo, len(nix.unbuilt(cargo)), Path(scratch, "cargo"))
        return _add_to_store(list(map(as_download, _downloads_among(crates))))
