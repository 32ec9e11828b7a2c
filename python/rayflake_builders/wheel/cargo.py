"""Giving cargo, which has no network here, the crates that a package's Cargo.lock names."""

import json
import tarfile
from pathlib import Path
from typing import Any

_SETTINGS = """
[source.crates-io]
replace-with = "locked"
[source.locked]
directory = {crates}
"""


def cargo_variables(rust: dict[str, Any], home: Path, jobs: str) -> dict[str, str]:
    """`home` is a new folder."""
    (crates := home / "crates").mkdir(parents=True)
    for crate in rust["crates"]:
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
        "CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER": "gcc",
    }
