"""Tells which of a standard lock's packages are the project's own, and whether their backend must run."""

import os
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from rayflake.locks.local_paths import require_path
from rayflake.locks.own_layout import backend_of, needs_backend
from rayflake.locks.selection import Own, Selection
from rayflake.model.package import FromFolder, Package
from rayflake.model.project import PYPROJECT, Project
from rayflake.model.reading import toml_if_there
from rayflake.model.workspace import for_package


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
            uv = project.workspace.uv
            has_settings = bool(uv.config_settings or for_package(uv.config_settings_package, package.name, {}))
            is_built = has_settings or needs_backend(folder, pyproject)
            own.append(
                Own(package.name, version, str(path), pyproject, backend_of(pyproject), is_built, package.origin.path)
            )
        else:
            others.append(replace(package, version=version, origin=FromFolder(package.origin.path)))
    return Selection(tuple(others), tuple(own))
