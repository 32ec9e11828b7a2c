"""Downloads artifacts as the user and adds them to the store, where Nix takes them for its own downloads."""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any

from rayflake_builders.fetch.download import download
from rayflake_builders.fetch.release_archive import how_to_supply
from rayflake_core.errors import BuildError
from rayflake_core.programs import run


def _add(artifact: dict[str, Any], folder: Path, keep: bool) -> str:
    folder.mkdir()
    target = folder / artifact["storeName"]
    download(artifact, target)
    recursive = ["--recursive"] if target.is_dir() else []
    added = run(["nix-store", "--add-fixed", *recursive, "sha256", target], f"add {artifact['file']} to the store")
    if artifact.get("path", added.decode().strip()) != added.decode().strip():
        if artifact["kind"] == "release":
            raise BuildError(
                f"{artifact['file']} has the wrong hash: it is not the pinned release.\n{how_to_supply(artifact)}"
            )
        raise BuildError(f"{artifact['file']} has the wrong hash. Its server's files changed, or its pin was edited.")
    if not keep:
        shutil.rmtree(folder)
    return str(artifact["file"])


def build(spec: dict[str, Any], out: Path) -> None:
    artifacts = spec["artifacts"]
    with ThreadPoolExecutor(4) as pool:
        jobs = [pool.submit(_add, artifact, out / str(i), spec["keep"]) for i, artifact in enumerate(artifacts)]
        try:
            for job in as_completed(jobs):
                print(f"Added to the Nix store: {job.result()}", file=sys.stderr)
        finally:
            pool.shutdown(cancel_futures=True)
