"""Whether a path dependency still needs what poetry.lock says. None of its code runs."""

import re
from pathlib import Path

from poetry.core.constraints.version import Version, parse_constraint
from poetry.core.factory import Factory
from poetry.core.packages.dependency import Dependency

from rayflake.locks.own_layout import computes_its_needs
from rayflake.model.project import PYPROJECT
from rayflake.model.reading import Table, toml_if_there
from rayflake_core.cpu import CPU
from rayflake_core.names import normalize_name

_ON_LINUX = {"sys_platform": "linux", "platform_system": "Linux", "os_name": "posix", "platform_machine": CPU.machine}


def states_its_needs(folder: Path) -> bool:
    pyproject = toml_if_there(folder / PYPROJECT)
    return "dependencies" in pyproject.get("tool", {}).get("poetry", {}) or not computes_its_needs(pyproject)


def _differs(wanted: Dependency, locked: object) -> bool:
    """A list, of a dependency with several constraints, is Poetry's own mixture of them."""
    version = locked.get("version") if isinstance(locked, dict) else locked
    return isinstance(version, str) and parse_constraint(version) != wanted.constraint


def has_changed(folder: Path, entry: Table, lock: Table) -> bool:
    """False too where only its backend could tell."""
    if not states_its_needs(folder):
        return False
    try:
        package = Factory().create_poetry(folder, with_groups=False).package
    except (RuntimeError, ValueError, KeyError):
        return False  # As for a dynamic version. The build checks it, if it builds at all.
    locked = {normalize_name(name): value for name, value in entry.get("dependencies", {}).items()}
    pythons = lock["metadata"].get("python-versions", "*")
    names = [each.name for each in package.requires]
    for wanted in package.requires:
        applies = wanted.marker.validate(_ON_LINUX) and wanted.python_constraint.allows_any(parse_constraint(pythons))
        versions = [Version.parse(each["version"]) for each in lock["package"] if each["name"] == wanted.name]
        if wanted.name in locked:
            if applies and versions and not any(map(wanted.constraint.allows, versions)):
                return True
            if names.count(wanted.name) == 1 and _differs(wanted, locked[wanted.name]):
                return True
        elif applies and not wanted.is_optional():
            return True
    extras = {
        normalize_name(extra): {normalize_name(re.split(r"[^\w.-]", line)[0]) for line in lines}
        for extra, lines in entry.get("extras", {}).items()
    }
    stated = {str(extra): {str(each.name) for each in wanted} for extra, wanted in package.extras.items()}
    return bool(locked.keys() - set(names)) or any(
        stated.get(each, set()) != extras.get(each, set()) for each in stated | extras
    )
