"""The packages on this machine whose dependencies can change with nothing that a plan reads, as a setup.py's can."""

import re

from rayflake.locks.names import POETRY, PYLOCK, REQUIREMENTS, kind_of
from rayflake.locks.own_layout import computes_its_needs
from rayflake.locks.record import FILE_NAME
from rayflake.locks.selection import Selection
from rayflake.model.package import FromFolder
from rayflake.model.project import PYPROJECT, Project
from rayflake.model.reading import toml_if_there
from rayflake.model.target import Target
from rayflake_core.names import normalize_name
from rayflake_make.wheel.needs import ComputedNeeds


def _names_in(project: Project, key: str) -> list[str]:
    """Of one of uv's lists, whose entries are requirements or tables."""
    entries = project.workspace.uv_table.get(key, [])
    lines = (line for each in entries for line in (each.get("dependencies", []) if isinstance(each, dict) else [each]))
    return [normalize_name(re.split(r"[^\w.-]", str(line).strip())[0]) for line in lines]


def computed_needs(project: Project, lock: str, selection: Selection, target: Target) -> ComputedNeeds | None:
    """None for a pylock.toml, which may leave a package out on purpose."""
    pyprojects = {
        each.name: toml_if_there(project.folder / each.origin.path / PYPROJECT)
        for each in selection.packages
        if isinstance(each.origin, FromFolder)
    }
    # Poetry's lock has a hash of the project's own.
    pyprojects |= {own.name: own.pyproject for own in selection.own if own.needs_backend and lock != POETRY}
    stated = {
        normalize_name(each.get("name", "")) for each in project.workspace.uv_table.get("dependency-metadata", [])
    }
    names = [name for name, each in pyprojects.items() if computes_its_needs(each) and name not in stated]
    if not names or kind_of(lock) == PYLOCK:
        return None
    root = next((own.name for own in selection.own if own.path == "."), None)
    return ComputedNeeds(
        {name: tuple(map(normalize_name, project.settings.extras)) if name == root else () for name in sorted(names)},
        target.markers,
        tuple(sorted({*_names_in(project, "override-dependencies"), *_names_in(project, "exclude-dependencies")})),
        FILE_NAME if kind_of(lock) == REQUIREMENTS else lock,
    )
