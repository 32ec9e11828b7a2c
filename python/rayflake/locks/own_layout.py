"""Whether a package of the project's own can be installed without running its backend.

That takes a backend that only copies files, and no setting but those that rayflake_core/static_metadata.py models.
tests/e2e/test_as_uv_installs_the_project.py holds the two against `uv sync`.
"""

import re
from pathlib import Path
from typing import Any

from rayflake.model.reading import Table
from rayflake_core.names import normalize_name

POETRY_BACKEND, LEGACY_BACKEND = "poetry.core.masonry.api", "setuptools.build_meta:__legacy__"

_HATCH_KEYS = {
    *("packages", "sources", "include", "only-include", "exclude", "artifacts"),
    *("ignore-vcs", "skip-excluded-dirs", "only-packages", "reproducible", "directory", "core-metadata-version"),
}
_SETUPTOOLS_KEYS = {
    *("packages", "package-dir", "py-modules", "package-data", "exclude-package-data", "include-package-data"),
    *("zip-safe", "license-files", "platforms", "dynamic"),
}
_UV_KEYS = {
    *("module-root", "module-name", "namespace"),
    *("source-include", "source-exclude", "wheel-exclude", "default-excludes"),
}
_SETUPTOOLS = ("setuptools", ["setup.py"], {"setuptools": _SETUPTOOLS_KEYS, "distutils": set[str]()})
# Each backend's package, the other files that it reads settings from, and the keys that its tables may have.
_MODELLED: dict[str, tuple[str, list[str], dict[str, set[str]]]] = {
    "flit_core.buildapi": ("flit-core", [], {"flit": {"module", "sdist"}}),
    "hatchling.build": (
        "hatchling",
        ["hatch.toml"],
        {
            "hatch.build": {*_HATCH_KEYS, "targets"},
            "hatch.build.targets.wheel": _HATCH_KEYS,
            "hatch.metadata": {"allow-direct-references", "allow-ambiguous-features"},
        },
    ),
    "pdm.backend": (
        "pdm-backend",
        ["pdm_build.py"],
        {"pdm.build": {"package-dir", "includes", "excludes", "source-includes"}},
    ),
    POETRY_BACKEND: ("poetry-core", [], {"poetry.build": set()}),
    "setuptools.build_meta": _SETUPTOOLS,
    LEGACY_BACKEND: _SETUPTOOLS,
    "uv_build": ("uv-build", [], {"uv.build-backend": _UV_KEYS}),
}
# What a backend computes for these is only read by people.
_PROSE = {"readme", "description", "classifiers", "authors", "maintainers", "keywords", "urls", "license"}


def _at(table: Any, dotted: str) -> Any:
    for key in dotted.split("."):
        table = table.get(key) if isinstance(table, dict) else None
    return table


def backend_of(pyproject: Table) -> str:
    return str(_at(pyproject, "build-system.build-backend") or LEGACY_BACKEND)


def has_poetrys_own_steps(pyproject: Table) -> bool:
    """A build script, or a script that is a file."""
    scripts = (_at(pyproject, "tool.poetry.scripts") or {}).values()
    return bool(_at(pyproject, "tool.poetry.build")) or any(_at(each, "type") == "file" for each in scripts)


def _renames(backend: str, tools: Table) -> bool:
    if backend == "hatchling.build":
        sources = (_at(tools, f"hatch.build.{table}sources") for table in ("", "targets.wheel."))
        return any(isinstance(each, dict) and any(each.values()) for each in sources)
    return backend.startswith("setuptools") and bool(set(_at(tools, "setuptools.package-dir") or ()) - {""})


def _has_setup_cfg(backend: str, folder: Path) -> bool:
    """Many have one for their linter alone."""
    file = folder / "setup.cfg"
    is_read = backend.startswith("setuptools") and file.is_file()
    return is_read and bool(re.search(rb"\[(options|metadata|egg_info|build|install)", file.read_bytes()))


def needs_backend(folder: Path, pyproject: Table) -> bool:
    stated, tools, system = (pyproject.get(key, {}) for key in ("project", "tool", "build-system"))
    if (backend := backend_of(pyproject)) not in _MODELLED:
        return True
    package, files, tables = _MODELLED[backend]
    # Any other may be a plugin.
    required = {normalize_name(re.split(r"[^\w.-]", str(each).strip())[0]) for each in system.get("requires", [])}
    return bool(
        "version" not in stated
        or set(stated.get("dynamic", [])) - _PROSE
        or "backend-path" in system
        or required - {package, "setuptools", "wheel", "pip"}
        or any((folder / name).exists() for name in files)
        or any(set(_at(tools, table) or ()) - keys for table, keys in tables.items())
        or (backend == POETRY_BACKEND and has_poetrys_own_steps(pyproject))
        or _has_setup_cfg(backend, folder)
        or _renames(backend, tools)
    )


def computes_its_needs(pyproject: Table) -> bool:
    """Whether only its backend can say what a package depends on."""
    stated = pyproject.get("project")
    return stated is None or bool({"dependencies", "optional-dependencies"}.intersection(stated.get("dynamic", [])))
