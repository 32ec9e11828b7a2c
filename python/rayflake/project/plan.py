"""The plan: all that the builders learn of a project's locks and settings. nix/plan.nix makes the same value."""

import sys
from dataclasses import replace
from typing import Any

from rayflake.project.layers import native_layer, wheel_layer
from rayflake.project.locks.build_requirements import added_by_settings, build_environment, declared_in, is_met
from rayflake.project.locks.choose import POETRY, choose_lock, open_lock, pin_files
from rayflake.project.locks.package import Lock, NoUsableFileError, Package, Selection, backend_key, by_name
from rayflake.project.locks.record import FILE_NAME, Record, digest_of, record_of
from rayflake.project.locks.stock import stock_native, stock_tools
from rayflake.project.locks.uv_sources import sources_of
from rayflake.project.locks.workbench import LAYER as WORKBENCH_LAYER
from rayflake.project.locks.workbench import workbench_packages
from rayflake.project.settings import Project, Table, pyproject_in, suggest
from rayflake.project.target import GLIBC_PACKAGE, GLIBCS, PYTHONS, Target, choose_glibc, choose_python, cuda_of
from rayflake_core.errors import UserError
from rayflake_core.names import normalize_name

Plan = dict[str, Any]

_RUN_LOCK = "Run `rayflake lock` in the project's folder."
_BACKENDS_TABLES = ("flit", "hatch", "pdm", "poetry", "setuptools")


def _native_packages(project: Project, record: Record, python: str, glibc: str) -> dict[str, Package]:
    changes = {
        "`native-packages`": sorted(record.specs) != sorted(project.settings["native-packages"]),
        "the project's Python": record.release_of("python") not in (None, python),
        "`glibc`": record.release_of(GLIBC_PACKAGE) not in (None, glibc),
    }
    for what in (what for what, has_changed in changes.items() if has_changed):
        raise UserError(f"{project.folder / FILE_NAME} is stale or missing: {what} has changed. {_RUN_LOCK}")
    return by_name(record.packages) or stock_native(python, glibc)


def _select(project: Project, lock: Lock, target: Target) -> Selection:
    if not lock.pythons.allows(target.python_version):
        raise UserError(
            f"{lock.pythons.file}: the project is for Python {lock.pythons.text}, and the image has "
            f"{target.python_version}. Run `rayflake lock`, which looks for a release that fits."
        )
    try:
        return lock.select(target)
    except NoUsableFileError as lacking:
        # Raises the error of a package that no glibc helps.
        lock.select(replace(target, glibc=GLIBCS[-1]))
        fix = f"Change `glibc` in {project.file}." if project.settings["glibc"] else "Run `rayflake lock` to choose it."
        raise UserError(f"{lock.path}: the wheel of {lacking.name} needs glibc {GLIBCS[-1]}. {fix}") from None


def _check_uv_sources(project: Project, lock: Lock, packages: list[Package]) -> None:
    """Another tool's lock may hold a stranger's package in place of the one that [tool.uv.sources] names."""
    for package in (each for each in packages if each["origin"] == {"kind": "index"}):
        if sources := sources_of(project).get(package["name"]):
            problem = (
                f"{lock.path} takes {package['name']} from the public index, and [tool.uv.sources] names another "
                f"source for it. Delete {lock.path.name}, and run `rayflake lock`."
            )
            if not any("index" in source for source in sources):
                raise UserError(problem)
            print(f"warning: {problem}", file=sys.stderr)


def local_requirements(project: Project, package: Package) -> list[str] | None:
    """What a folder or a file on this machine asks to be built with. None for a package that is elsewhere."""
    if "path" not in (origin := package.get("origin", package)):
        return None
    return declared_in(package["name"], project.folder / origin["path"], package.get("subdirectory", "."))


def asked_digest(project: Project, package: Package, locked: list[Package], target: Target) -> str:
    """Covers what can change while a source package's key in rayflake.lock stays."""
    asked = (local_requirements(project, package) or []) + added_by_settings(project, package, locked)
    return digest_of([target.python, target.glibc, asked])


def _check_locked(project: Project, name: str, record: Record, selection: Selection, target: Target) -> None:
    """Refuses a package for which `rayflake lock` must still record something."""
    for package in selection.packages:
        origin = package["origin"]
        if "path" in origin and not (project.folder / origin["path"]).exists():
            raise UserError(f"{package['name']} is locked at {origin['path']}, which does not exist. Put it back.")
        if origin["kind"] == "git" and not package["sha256"]:
            raise UserError(
                f"{package['name']} comes from git, and {FILE_NAME} has no hash for commit {origin['commit']}. "
                + _RUN_LOCK
            )
        if package["file"] and not package["sha256"]:
            raise UserError(f"{name} has no hash for {package['file']}, and nor has {FILE_NAME}. {_RUN_LOCK}")
    for package in (each for each in selection.packages + selection.own if each["build"]):
        recorded = record.backends.get(backend_key(package))
        # A Poetry project has always been built with rayflake's own backends where it records none.
        if name == POETRY and not (recorded and recorded["packages"]):
            continue
        if recorded and recorded["asked"] == asked_digest(project, package, selection.packages, target):
            continue
        local = local_requirements(project, package)
        asked = (local or []) + added_by_settings(project, package, selection.packages)
        if local is None or not is_met(package, asked, selection.packages, target):
            raise UserError(
                f"{package['name']} is built from source, and {FILE_NAME} doesn't have its build backends. {_RUN_LOCK}"
            )


def _check_names(project: Project, plan: Plan) -> None:
    wheels = {package["name"] for package in plan["packages"] + plan["tools"]}
    known = {"patches": wheels, "leave-out": wheels | {normalize_name(each["name"]) for each in plan["native"]}}
    if plan["lock"] != POETRY:
        known["source"] = wheels | {own["name"] for own in plan["own"]}
    for key, names in known.items():
        for name in project.settings[key].keys() - names:
            raise UserError(f"{project.file}: `{key}` names {name}, which is not in the image. {suggest(name, names)}")


def _with_build(project: Project, package: Package, locked: list[Package], target: Target) -> Package:
    if (build := package["build"]) is None:
        return package
    settings = project.source_settings(package["name"])
    requires = build_environment(package, locked, target).values()
    planned = {key: settings[key] for key in ("cuda-architectures", "jobs", "patches")} | {
        "environment": build.get("environment", {}) | settings["environment"],
        "config-settings": build.get("config-settings", {}),
        "requires": [_with_build(project, each, locked, target) for each in requires],
    }
    return package | {"build": planned}


def _description(project: Project) -> Table:
    metadata = project.tool("poetry") | project.pyproject.get("project", {})
    urls = (
        {name.lower(): url for name, url in metadata.get("urls", {}).items()} if "project" in project.pyproject else {}
    )
    return {
        "name": normalize_name(metadata.get("name", "rayflake-project")),
        "version": metadata.get("version", "0"),
        "description": metadata.get("description", ""),
        "repository": urls.get("repository") or urls.get("source") or metadata.get("repository", ""),
    }


def _own_metadata(project: Project, own: Package) -> Table:
    pyproject = project.pyproject if own["path"] == "." else pyproject_in(project.folder / own["path"])
    tools = pyproject.get("tool", {})
    return {
        "project": pyproject.get("project", {}),
        "tool": {name: tools[name] for name in _BACKENDS_TABLES if name in tools},
        "build-backend": tools.get("uv", {}).get("build-backend", {}),
    }


def make_plan(project: Project) -> Plan:
    """Downloads nothing, writes nothing, and runs none of the project's code."""
    record = record_of(project)
    name = choose_lock(project, record)
    lock = open_lock(project, name, record)
    python = choose_python(project, lock.pythons, pin_files(project, name))
    glibc = choose_glibc(project, record.release_of(GLIBC_PACKAGE))
    native, base = _native_packages(project, record, python, glibc), stock_native(python, glibc)
    target = Target(native["python"]["version"], glibc)

    selection = _select(project, lock, target)
    if name == POETRY:
        _check_uv_sources(project, lock, selection.packages)
    _check_locked(project, name, record, selection, target)
    locked = by_name(selection.packages)
    tools = stock_tools(target, locked)
    workbench = [
        package | {"layer": WORKBENCH_LAYER}
        for package in workbench_packages(project, record, selection, target)
        if package["name"] not in tools
    ]

    def planned(packages: list[Package]) -> list[Package]:
        return [_with_build(project, package, selection.packages, target) for package in packages]

    def in_layers(packages: list[Package]) -> list[Package]:
        return [package | {"layer": wheel_layer(package)} for package in planned(packages)]

    def is_displaced(package: Package) -> bool:
        """A Python package that the lock holds too comes from the lock alone."""
        is_added = package["name"] not in base
        return is_added and normalize_name(package["name"]) in locked and "python" in package["depends"]

    installed_native = [package for _, package in sorted(native.items()) if not is_displaced(package)]
    plan = {
        "version": 1,
        "pins": "sha256:"
        + digest_of([[each["name"], each["sha256"]] for each in installed_native + selection.packages]),
        "lock": name,
        "project": _description(project),
        "target": {"arch": target.arch, "python": python, "glibc": glibc, "cuda": cuda_of(selection.packages)},
        "settings": project.settings,
        # What could be built before images were audited gets warnings in place of errors.
        "lenient": name == POETRY and (python, glibc) == (PYTHONS[0], GLIBCS[0]),
        "native": [
            package | {"layer": native_layer(package, is_base=package["name"] in base)} for package in installed_native
        ],
        "packages": in_layers(selection.packages),
        "tools": in_layers(list(tools.values())) + workbench,
        "own": [own | {"pyproject": _own_metadata(project, own)} for own in planned(selection.own)],
    }
    _check_names(project, plan)
    return plan
