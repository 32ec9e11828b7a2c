"""A solved conda package as rayflake.lock lists it."""

from typing import Any

import rattler


def lock_entry(record: rattler.RepoDataRecord) -> dict[str, Any]:
    assert record.sha256 is not None
    return {
        "name": record.name.normalized,
        "version": str(record.version),
        "build": str(record.build),
        "subdir": record.subdir,
        "file": record.file_name,
        "sha256": record.sha256.hex(),
        "license": record.license,
        "depends": sorted({spec.split()[0].split("[")[0] for spec in record.depends if not spec.startswith("__")}),
    }
