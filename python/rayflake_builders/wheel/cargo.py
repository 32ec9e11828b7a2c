"""Giving cargo, which has no network here, the crates that a package's Cargo.lock names."""

import json
import tarfile
from pathlib import Path

from msgspec import Struct

from rayflake_core.cpu import CPU

_SETTINGS = """
[source.crates-io]
replace-with = "locked"
[source.locked]
directory = {crates}
"""


class Rust(Struct):
    # Each has its `name`, `version`, `sha256` and downloaded `file`.
    crates: list[dict[str, str]]


def cargo_variables(rust: Rust, home: Path, jobs: str) -> dict[str, str]:
    """`home` is a new folder."""
    (crates := home / "crates").mkdir(parents=True)
    for crate in rust.crates:
        with tarfile.open(crate["file"]) as archive:
            archive.extractall(crates, filter="data")
        checksums = {"package": crate["sha256"], "files": {}}
        (crates / f"{crate['name']}-{crate['version']}/.cargo-checksum.json").write_text(json.dumps(checksums))
    (home / "config.toml").write_text(_SETTINGS.format(crates=json.dumps(str(crates))))
    return {
        "CARGO_HOME": str(home),
        "CARGO_NET_OFFLINE": "true",
        "CARGO_BUILD_JOBS": jobs,
        # Outside the source, where it would be taken for something that the package needs.
        "CARGO_TARGET_DIR": str(home / "target"),
        f"CARGO_TARGET_{CPU.machine.upper()}_UNKNOWN_LINUX_GNU_LINKER": "gcc",
    }
