"""Adds to the packages of a standard lock what it doesn't say: which are the project's own, and how sources build."""

import hashlib
from pathlib import Path
from typing import Any

from rayflake.project.locks.package import Package, Selection, backend_key, is_source
from rayflake.project.locks.record import Record
from rayflake.project.locks.uv import workspace_root
from rayflake.project.locks.uv_tool import settings_in
from rayflake.project.settings import Project, Table, pyproject_in
from rayflake.project.target import Target
from rayflake_core.errors import UserError
from rayflake_core.names import normalize_name

# With none of the keys after them, these backends only copy files, and the metadata is all in [project].
_COPYING_BACKENDS = {
    "flit_core.buildapi": ["flit.external-data"],
    "hatchling.build": [
        f"hatch.build.{table}{key}"
        for table in ("", "targets.wheel.")
        for key in ("hooks", "force-include", "shared-data", "shared-scripts")
    ],
    "pdm.backend": ["pdm.build.custom-hook", "pdm.build.run-setuptools"],
    "poetry.core.masonry.api": ["poetry.build"],
    "setuptools.build_meta": [f"setuptools.{key}" for key in ("ext-modules", "cmdclass", "script-files", "data-files")],
    "uv_build": ["uv.build-backend.data"],
}
_NEEDED_METADATA = {"version", "scripts", "gui-scripts", "entry-points"}


def _has(table: Any, dotted: str) -> bool:
    for key in dotted.split("."):
        table = table.get(key) if isinstance(table, dict) else None
    return table is not None


def needs_backend(folder: Path, pyproject: Table) -> bool:
    """Whether a package of the project's own can be installed only by running its build backend."""
    stated, tools = pyproject.get("project", {}), pyproject.get("tool", {})
    backend = pyproject.get("build-system", {}).get("build-backend", "setuptools.build_meta")
    renames = tools.get("setuptools", {}).get("package-dir", {}).keys() - {""}
    hatch = tools.get("hatch", {}).get("build", {})
    sources = [table.get("sources") for table in (hatch, hatch.get("targets", {}).get("wheel", {}))]
    return bool(
        "version" not in stated
        or _NEEDED_METADATA.intersection(stated.get("dynamic", []))
        or backend not in _COPYING_BACKENDS
        or any(_has(tools, key) for key in _COPYING_BACKENDS[backend])
        or any((folder / name).exists() for name in ("setup.py", "pdm_build.py"))
        or renames
        or any(isinstance(each, dict) and any(each.values()) for each in sources)
    )


def for_package(table: Table, name: str, default: Any) -> Any:
    return next((value for key, value in table.items() if normalize_name(key) == name), default)


def _build_of(package: Package, uv: Table, record: Record) -> Table:
    name = package["name"]
    unisolated = uv.get("no-build-isolation") or name in map(normalize_name, uv.get("no-build-isolation-package", []))
    has_key = package["sha256"] or package["origin"]["kind"] == "folder"
    return {
        "backends": record.backends.get(backend_key(package), {}).get("packages") if has_key else None,
        "environment": for_package(uv.get("extra-build-variables", {}), name, {}),
        "config-settings": uv.get("config-settings", {}) | for_package(uv.get("config-settings-package", {}), name, {}),
        "isolated": not unisolated,
    }


def complete(project: Project, record: Record, packages: list[Package], target: Target) -> Selection:
    uv = settings_in(workspace_root(project))
    selection = Selection([])
    for given in packages:
        package = {key: value for key, value in given.items() if key != "editable"}
        origin = package["origin"]
        if origin["kind"] == "git":
            package["sha256"] = record.git.get(origin["commit"])
        elif origin["kind"] == "file" and not package["sha256"] and (project.folder / origin["path"]).is_file():
            package["sha256"] = hashlib.sha256((project.folder / origin["path"]).read_bytes()).hexdigest()
        elif package["file"] and not package["sha256"]:
            package["sha256"] = record.hashes.get(package["file"])
        package["build"] = _build_of(package, uv, record) if is_source(package) else None
        if origin["kind"] != "folder":
            selection.packages.append(package)
            continue

        path = Path(origin["path"])
        folder = project.folder / path
        if not folder.is_dir():
            raise UserError(f"{package['name']} is locked at {folder}, which does not exist. Put it back.")
        pyproject = pyproject_in(folder)
        package["version"] = pyproject.get("project", {}).get("version", package["version"])
        if path == Path() or (given.get("editable") and ".." not in path.parts):
            build = package["build"] if needs_backend(folder, pyproject) else None
            selection.own.append(
                {"name": package["name"], "version": package["version"], "path": str(path), "build": build}
            )
        else:
            selection.packages.append(package)
    return selection
