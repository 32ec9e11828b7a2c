"""Tells which of a standard lock's packages are the project's own, and whether their backend must run."""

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


def selection_of(project: Project, packages: Iterable[Package]) -> Selection:
    others, own = [], []
    for package in packages:
        if not isinstance(package.origin, FromFolder):
            others.append(package)
            continue
        path, folder = Path(package.origin.path), require_path(project, package)
        pyproject = project.pyproject if path == Path() else toml_if_there(folder / PYPROJECT)
        version = pyproject.get("project", {}).get("version", package.version)
        if path == Path() or (package.origin.editable and ".." not in path.parts):
            own.append(Own(package.name, version, str(path), pyproject, needs_backend(folder, pyproject)))
        else:
            others.append(replace(package, version=version, origin=FromFolder(package.origin.path)))
    return Selection(tuple(others), tuple(own))
