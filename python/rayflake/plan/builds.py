"""How each source package, and each package of the project's own, is built."""

from collections.abc import Collection
from typing import Any

from msgspec.structs import asdict

from rayflake.locks.build_tools import BuildTools
from rayflake.locks.crates import RUST
from rayflake.locks.own_layout import POETRY_BACKEND
from rayflake.locks.selection import Own
from rayflake.model.package import Package
from rayflake.model.plan import Build, OwnPackage, PlannedPackage, Rust
from rayflake.model.reading import only
from rayflake.model.workspace import for_package
from rayflake.plan.built_against import BuiltAgainst
from rayflake.plan.code.secrets import without_address_secrets

_METADATA = ("name", "description", "requires-python", "dependencies", "optional-dependencies")
_ENTRY_POINTS = ("scripts", "gui-scripts", "entry-points")
# The keys that say where a package's modules and scripts are.
_LAYOUT = {
    "flit": ("module",),
    "hatch": ("build",),
    "pdm": ("build",),
    "poetry": ("packages", "plugins", "scripts"),
    "setuptools": ("packages", "package-dir", "py-modules"),
}


def _rust_for(package: Package, tools: BuildTools, native: BuiltAgainst, hidden: Collection[str]) -> Rust | None:
    own = {name: each for name, each in native.packages.items() if name.partition("-")[0] == RUST}
    crates = tools.crates_of(package, own.keys() - hidden)
    return None if crates is None else Rust(tuple(own.values()) if RUST in own else tools.rust, crates)


def _build_of(package: Package, tools: BuildTools, native: BuiltAgainst, waiting: frozenset[str]) -> Build:
    """`waiting` names the packages that are built with this one, and so cannot help to build it."""
    name, uv, settings = package.name, tools.uv, tools.project.settings.source_of(package.name)
    needed = (each for each in tools.of(package) if not (each.is_source and each.name in waiting))
    environment = {**for_package(uv.extra_build_variables, name, {}), **settings.environment}
    config_settings = {**uv.config_settings, **for_package(uv.config_settings_package, name, {})}
    options = environment, config_settings, settings.cuda_architectures, settings.patches
    hidden = native.hidden_from(name, has_options=any(options))
    return Build(
        tuple(planned(each, tools, native, waiting | {name}) for each in needed),
        environment,
        config_settings,
        settings.cuda_architectures or (),
        settings.jobs,
        settings.patches,
        hidden,
        _rust_for(package, tools, native, hidden),
    )


def planned(
    package: Package, tools: BuildTools, native: BuiltAgainst, waiting: frozenset[str] = frozenset()
) -> PlannedPackage:
    build = _build_of(package, tools, native, waiting) if package.is_source else None
    return PlannedPackage(**asdict(package), build=build)


def _without_secrets(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_secrets(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_without_secrets, value))
    return without_address_secrets(value) if isinstance(value, str) else value


def planned_own(own: Own, tools: BuildTools, native: BuiltAgainst) -> OwnPackage:
    stated = own.pyproject.get("tool", {})
    pyproject = {
        "project": only(own.pyproject.get("project", {}), *_METADATA, *_ENTRY_POINTS),
        "tool": {name: only(stated[name], *keys) for name, keys in _LAYOUT.items() if name in stated},
        "backend": own.backend,
        "backend-path": []
        if own.backend == POETRY_BACKEND
        else own.pyproject.get("build-system", {}).get("backend-path", []),
        "build-backend": stated.get("uv", {}).get("build-backend", {}),
    }
    build = _build_of(own.package, tools, native, frozenset()) if own.needs_backend else None
    return OwnPackage(own.name, own.version, own.path, _without_secrets(pyproject), build)
