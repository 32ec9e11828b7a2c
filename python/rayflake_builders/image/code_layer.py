"""Builds the code layer. It differs from the CLI's own way only for a package whose backend has run."""

import json
import os
from pathlib import Path
from typing import Any

from rayflake_builders.wheel.install import complete_record, install
from rayflake_core.layers.code import Installed, code_entries, write_code_layer, write_summary
from rayflake_core.layers.tar import Entry
from rayflake_core.static_metadata import direct_url, import_roots, installed_files
from rayflake_core.trees import copy_file, copy_tree, files_under, plain_mode


def source_root(top: Path, package_folder: Path) -> Path | None:
    """The folder that holds the source of an installed package or module."""
    modules = [file for file in (files_under(top) if top.is_dir() else [top]) if file.suffix == ".py"]

    def modules_in(root: Path) -> int:
        pairs = ((module, root / module.relative_to(top.parent)) for module in modules)
        return sum(source.is_file() and source.read_bytes() == module.read_bytes() for module, source in pairs)

    # An example or a test may have a folder of the same name, with the same empty __init__.py.
    candidates = sorted(package_folder.rglob(top.name), key=lambda found: (len(found.parts), found))
    best = max((candidate.parent for candidate in candidates), key=modules_in, default=None)
    return best if best and modules_in(best) else None


def _move_to_workspace(site_packages: Path, package_folder: Path) -> list[Path]:
    """Leaves one copy of each built package: its source, with what the build made beside it. Returns their roots."""
    roots = []
    for top in sorted(site_packages.iterdir()):
        if root := source_root(top, package_folder):
            roots.append(root)
            for file in list(files_under(top)) if top.is_dir() else [top]:
                copy_file(file, root / file.relative_to(site_packages))
                file.unlink()
    return roots


def _entries_in(folder: Path, start: str = "") -> dict[str, Entry]:
    files = files_under(folder)
    return {f"{start}{file.relative_to(folder)}": Entry(file, plain_mode(file.lstat().st_mode)) for file in files}


def _install_built(own: dict[str, Any], python: str, workspace: Path) -> Installed:
    (wheel,), prefix = Path(own["wheel"]).glob("*.whl"), Path("installed", own["name"]).resolve()
    record = install(
        wheel, wheel.name, {"name": own["name"], "pythonVersion": python, "leaveOut": [], "unused": []}, prefix
    )
    site_packages = record.parent.parent
    roots = _move_to_workspace(site_packages, workspace / own["path"])
    record.with_name("direct_url.json").write_text(direct_url(own["path"]))
    complete_record(record, site_packages, patched=False)
    return Installed(_entries_in(prefix, "/usr/"), [os.path.relpath(root, workspace) for root in roots])


def build(spec: dict[str, Any], out: Path) -> None:
    workspace, python = Path("workspace").resolve(), spec["pythonVersion"]
    workspace.mkdir()
    if spec["code"]:
        copy_tree(Path(spec["code"]), workspace)
    names = _entries_in(workspace).keys()

    def installed(own: dict[str, Any]) -> Installed:
        if own["wheel"]:
            return _install_built(own, python, workspace)
        name, path, pyproject = own["name"], own["path"], json.loads(own["pyproject"])
        entries = installed_files(name, own["version"], path, pyproject, python)
        return Installed(entries, import_roots(name, path, pyproject, names))

    own = list(map(installed, spec["own"]))
    entries = code_entries(_entries_in(workspace), own, python, spec["ids"])
    write_code_layer(entries, out, spec["compression"])
    write_summary(entries, out, Path("summarized").resolve())
