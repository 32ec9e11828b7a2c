"""Pins the seed anew from the locks in nix/tools: `PYTHONPATH=python python -Bm rayflake_builders.seed.renew`.

A new builder seed rebuilds every package, so renew it only for a reason.
"""

import json
import tempfile
import tomllib
from pathlib import Path
from typing import Any

from rayflake_builders.seed.plant import SEED_FILE, add_to_store, unpack_builder, unpack_fetcher
from rayflake_core.programs import run

_TOOLS = SEED_FILE.parents[1] / "tools"
# Python, the libraries behind the modules that builders import, glibc and zstd.
_BUILDER = "bzip2 libexpat libffi libgcc liblzma libmpdec libzlib openssl python sysroot_linux-64 zstd"


def _fetcher_wheels() -> list[dict[str, str]]:
    return [
        {"name": package["name"], "version": package["version"], "sha256": file["hash"].removeprefix("sha256:")}
        for package in tomllib.loads((_TOOLS / "poetry.lock").read_text())["package"]
        if package["name"] in ("pip", "py-rattler")
        for file in package["files"]
        if file["file"].endswith("none-any.whl") or "manylinux2014_x86_64" in file["file"]
    ]


def _builder_packages() -> list[dict[str, str]]:
    return [
        {key: package[key] for key in ("subdir", "file", "sha256")}
        for package in json.loads((_TOOLS / "rayflake.lock").read_bytes())["packages"]
        if package["name"] in _BUILDER.split()
    ]


def _describe(folder: Path, artifacts: list[dict[str, str]]) -> dict[str, Any]:
    nar_hash = run(["nix-hash", "--type", "sha256", folder], "hash the seed").decode().strip()
    return {"name": folder.name, "narHash": nar_hash, "path": add_to_store(folder), "artifacts": artifacts}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        fetcher, builder = Path(scratch, "rayflake-seed-fetcher"), Path(scratch, "rayflake-seed")
        unpack_fetcher(_fetcher_wheels(), fetcher)
        unpack_builder(_builder_packages(), fetcher, builder)
        seed = {"builder": _describe(builder, _builder_packages()), "fetcher": _describe(fetcher, _fetcher_wheels())}
    SEED_FILE.write_text(json.dumps(seed, indent=2) + "\n")
