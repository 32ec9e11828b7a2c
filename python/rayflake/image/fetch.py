"""Downloading as the user, so that their mirrors, passwords and certificates count and none reaches the store."""

import json
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from rayflake.flake import pinned
from rayflake.image import nix
from rayflake.image.network_steps import RESULT
from rayflake.locks.access import add_access
from rayflake.model.project import Project
from rayflake_builders.seed.plant import download_many


def fetch_missing(project: Project, lock: str, unbuilt: Sequence[str]) -> list[str]:
    """Adds the downloads among those derivations to the store, and returns their paths."""
    artifacts = [
        json.loads(variables["spec"]) | {"storeName": variables["name"], "path": variables["out"]}
        for variables in (nix.variables_of(unbuilt) if unbuilt else [])
        if "outputHash" in variables and "spec" in variables and variables["name"] != RESULT
    ]
    if artifacts:
        print(f"Files to download: {len(artifacts)}", file=sys.stderr)
        add_access(project, lock, artifacts)
        with tempfile.TemporaryDirectory() as scratch:
            download_many(artifacts, pinned("seed/seed.json")["fetcher"]["path"], Path(scratch), keep=False)
    return [artifact["path"] for artifact in artifacts]
