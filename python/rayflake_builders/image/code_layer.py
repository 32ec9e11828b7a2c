"""Builds the code layer, as the CLI does with no Nix."""

import json
from pathlib import Path
from typing import Any

from rayflake_core.layers.code import (
    Installed,
    code_entries,
    entries_in,
    installed_by_backend,
    write_code_layer,
    write_summary,
)
from rayflake_core.static_metadata import import_roots, installed_files


def build(spec: dict[str, Any], out: Path) -> None:
    files, python = entries_in(Path(spec["code"])) if spec["code"] else {}, spec["pythonVersion"]

    def installed(own: dict[str, Any]) -> Installed:
        if own["built"]:
            return installed_by_backend(Path(own["built"]))
        name, path, pyproject = own["name"], own["path"], json.loads(own["pyproject"])
        entries = installed_files(name, own["version"], path, pyproject, python)
        return Installed(entries, import_roots(name, path, pyproject, files))

    entries = code_entries(files, list(map(installed, spec["own"])), python, spec["ids"])
    write_code_layer(entries, out, spec["compression"])
    write_summary(entries, out, Path("summarized").resolve())
