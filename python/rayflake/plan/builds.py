"""How each source package, and each package of the project's own, is built."""

from typing import Any

from msgspec.structs import asdict

from rayflake.locks.build_tools import BuildTools
from rayflake.locks.selection import Own
from rayflake.model.package import Package
from rayflake.model.plan import Build, OwnPackage, PlannedPackage
from rayflake.model.reading import only
from rayflake.model.workspace import for_package
from rayflake.plan.code.secrets import without_address_secrets

_METADATA = ("name", "description", "requires-python", "dependencies", "optional-dependencies")
_ENTRY_POINTS = ("scripts", "gui-scripts", "entry-points")
# The keys that say where a package's modules and scripts are.
_LAYOUT = {
    "hatch": ("build",),
    "pdm": ("build",),
    "poetry": ("packages", "plugins", "scripts"),
    "setuptools": ("packages", "package-dir"),
}


def _build_of(package: Package, tools: BuildTools, waiting: frozenset[str]) -> Build:
    """`waiting` names the packages that are built with this one, and so cannot help to build it."""
    name, uv, settings = package.name, tools.uv, tools.project.settings.source_of(package.name)
    needed = (each for each in tools.of(package) if not (each.is_source and each.name in waiting))
    return Build(
        tuple(planned(each, tools, waiting | {name}) for each in needed),
        {**for_package(uv.extra_build_variables, name, {}), **settings.environment},
        {**uv.config_settings, **for_package(uv.config_settings_package, name, {})},
        settings.cuda_architectures or (),
        settings.jobs,
        settings.patches,
    )


def planned(package: Package, tools: BuildTools, waiting: frozenset[str] = frozenset()) -> PlannedPackage:
    return PlannedPackage(**asdict(package), build=_build_of(package, tools, waiting) if package.is_source else None)


def _without_secrets(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_secrets(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_without_secrets, value))
    return without_address_secrets(value) if isinstance(value, str) else value


def planned_own(own: Own, tools: BuildTools) -> OwnPackage:
    stated = own.pyproject.get("tool", {})
    pyproject = {
        "project": only(own.pyproject.get("project", {}), *_METADATA, *_ENTRY_POINTS),
        "tool": {name: only(stated[name], *keys) for name, keys in _LAYOUT.items() if name in stated},
        "build-backend": stated.get("uv", {}).get("build-backend", {}),
    }
    build = _build_of(own.package, tools, frozenset()) if own.needs_backend else None
    return OwnPackage(own.name, own.version, own.path, _without_secrets(pyproject), build)
