"""Tells which of a standard lock's packages are the project's own, and whether their backend must run."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from rayflake.locks.local_paths import require_path
from rayflake.locks.selection import Own, Selection
from rayflake.model.package import FromFolder, Package
from rayflake.model.project import PYPROJECT, Project
from rayflake.model.reading import Table, toml_if_there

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


def _at(table: Any, dotted: str) -> Any:
    for key in dotted.split("."):
        table = table.get(key) if isinstance(table, dict) else None
    return table


def needs_backend(folder: Path, pyproject: Table) -> bool:
    """Whether a package of the project's own can be installed only by running its build backend."""
    stated, tools = pyproject.get("project", {}), pyproject.get("tool", {})
    backend = pyproject.get("build-system", {}).get("build-backend", "setuptools.build_meta")
    renames = set(_at(tools, "setuptools.package-dir") or ()) - {""}
    sources = [_at(tools, f"hatch.build.{table}sources") for table in ("", "targets.wheel.")]
    return bool(
        "version" not in stated
        or _NEEDED_METADATA.intersection(stated.get("dynamic", []))
        or backend not in _COPYING_BACKENDS
        or any(_at(tools, key) is not None for key in _COPYING_BACKENDS[backend])
        or any((folder / name).exists() for name in ("setup.py", "pdm_build.py"))
        or renames
        or any(isinstance(each, dict) and any(each.values()) for each in sources)
    )


def selection_of(project: Project, packages: Iterable[Package]) -> Selection:
    others, own = [], []
    for package in packages:
        if not isinstance(package.origin, FromFolder):
            others.append(package)
            continue
        # A link may lead out of the project, and the image's /workspace could not follow it.
        path = Path(os.path.relpath(folder := require_path(project, package), project.folder))
        pyproject = project.pyproject if path == Path() else toml_if_there(folder / PYPROJECT)
        version = pyproject.get("project", {}).get("version", package.version)
        if path == Path() or (package.origin.editable and ".." not in path.parts):
            own.append(
                Own(package.name, version, str(path), pyproject, needs_backend(folder, pyproject), package.origin.path)
            )
        else:
            others.append(replace(package, version=version, origin=FromFolder(package.origin.path)))
    return Selection(tuple(others), tuple(own))
