"""Builds the code layer, as the CLI does with no Nix."""

import json
from pathlib import Path

from msgspec import Struct

from rayflake_core.layers.code import (
    Installed,
    code_entries,
    installed_by_backend,
    write_code_layer,
    write_summary,
)
from rayflake_core.layers.sources import entries_in
from rayflake_core.static_metadata import import_roots, installed_files
from rayflake_make.wheel.needs import ComputedNeeds


class _Own(Struct):
    name: str
    version: str | None
    path: str
    # As JSON.
    pyproject: str
    # What its backend made, if that had to run.
    built: Path | None


class Spec(Struct):
    code: Path | None
    own: list[_Own]
    release: str
    ids: str
    compression: str
    needs: ComputedNeeds | None
    versions: dict[str, str | None]


def build(spec: Spec, out: Path) -> None:
    files = entries_in(spec.code) if spec.code else {}

    def installed(own: _Own) -> Installed:
        if own.built:
            if spec.needs:
                spec.needs.check_editable(own.name, own.built, spec.versions)
            return installed_by_backend(own.built)
        pyproject = json.loads(own.pyproject)
        entries = installed_files(own.name, str(own.version), own.path, pyproject, spec.release)
        return Installed(entries, import_roots(own.name, own.path, pyproject, files))

    entries = code_entries(files, list(map(installed, spec.own)), spec.release, spec.ids)
    write_code_layer(entries, out, spec.compression)
    write_summary(entries, out)
