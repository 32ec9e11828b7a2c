"""What a source package asks for to be built. It is read from its files, and none of its code runs."""

import ast
import tarfile
import tomllib
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from packaging.requirements import InvalidRequirement, Requirement

from rayflake.project.locks.completion import for_package
from rayflake.project.locks.package import Package, by_name
from rayflake.project.locks.stock import stock_wheels
from rayflake.project.locks.uv import workspace_root
from rayflake.project.locks.uv_tool import settings_in
from rayflake.project.settings import Project
from rayflake.project.target import Target
from rayflake_core.errors import UserError
from rayflake_core.names import normalize_name

_FILES = ("pyproject.toml", "setup.py")
# Later releases have no pkg_resources.
_WITH_PKG_RESOURCES = "setuptools<81"


def _files_in(source: Path, subdirectory: str) -> dict[str, bytes]:
    if source.is_dir():
        return {name: file.read_bytes() for name in _FILES if (file := source / subdirectory / name).is_file()}

    def wanted(member: str) -> bool:
        path = PurePosixPath(member)
        # An archive may or may not have one folder at its top.
        return path.name in _FILES and PurePosixPath(subdirectory).parts in (path.parent.parts, path.parent.parts[1:])

    if zipfile.is_zipfile(source):
        with zipfile.ZipFile(source) as archive:
            return {PurePosixPath(name).name: archive.read(name) for name in filter(wanted, archive.namelist())}
    with tarfile.open(source) as tar:
        streams = ((each.name, tar.extractfile(each)) for each in tar if each.isfile() and wanted(each.name))
        return {PurePosixPath(name).name: stream.read() for name, stream in streams if stream}


def _asked_by_script(script: bytes) -> Iterator[str]:
    try:
        nodes = list(ast.walk(ast.parse(script)))
    except (SyntaxError, ValueError):
        return
    for node in nodes:
        if (
            isinstance(node, ast.keyword)
            and node.arg == "setup_requires"
            and isinstance(node.value, ast.List | ast.Tuple)
        ):
            yield from (str(item.value) for item in node.value.elts if isinstance(item, ast.Constant))
        imported = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        if "pkg_resources" in imported or (isinstance(node, ast.ImportFrom) and node.module == "pkg_resources"):
            yield _WITH_PKG_RESOURCES


def declared_in(name: str, source: Path, subdirectory: str) -> list[str]:
    """`source` is a folder or an archive."""
    try:
        files = _files_in(source, subdirectory)
        system = tomllib.loads(files.get("pyproject.toml", b"").decode()).get("build-system", {})
    except (tarfile.TarError, zipfile.BadZipFile, EOFError, ValueError) as error:
        raise UserError(f"{name}: its source cannot be read ({error}). Mend it, or lock another version.") from None
    declared = list(system.get("requires", ["setuptools>=40.8.0"]))
    if system.get("build-backend", "setuptools").startswith("setuptools"):
        declared += _asked_by_script(files.get("setup.py", b""))
    return list(dict.fromkeys(declared))


def added_by_settings(project: Project, package: Package, locked: list[Package]) -> list[str]:
    """uv's `extra-build-dependencies`, and the `build-requires` setting. Poetry's reader sees to its own."""
    if "alongside" in package["build"]:
        return []
    name, versions = package["name"], {each["name"]: each["version"] for each in locked}
    extra = for_package(settings_in(workspace_root(project)).get("extra-build-dependencies", {}), name, [])
    extra = extra + [
        {"requirement": each, "match-runtime": True} for each in project.source_settings(name)["build-requires"]
    ]
    added = []
    for entry in (each if isinstance(each, dict) else {"requirement": each} for each in extra):
        wanted = parse_requirement(name, entry["requirement"])
        version = versions.get(normalize_name(wanted.name)) if entry.get("match-runtime") else None
        added += [str(wanted), *([f"{wanted.name}=={version}"] if version else [])]
    return added


def parse_requirement(name: str, text: str) -> Requirement:
    try:
        return Requirement(text)
    except InvalidRequirement:
        raise UserError(f"{name} asks to be built with {text!r}, which is no requirement. Mend it.") from None


def build_environment(package: Package, locked: list[Package], target: Target) -> dict[str, Package]:
    """The packages that a source package is built with. nix/plan.nix has the same rule."""
    build = package["build"]
    backends = stock_wheels(target, "backends") if build["backends"] is None else by_name(build["backends"])
    requires = stock_wheels(target, "frontend") | backends | by_name(build.get("alongside", []))
    if not build.get("isolated", True):
        requires |= {each["name"]: each for each in locked if (each["build"] or {}).get("isolated", True)}
    return {name: each for name, each in sorted(requires.items()) if name != package["name"]}


def is_met(package: Package, asked: list[str], locked: list[Package], target: Target) -> bool:
    available = build_environment(package, locked, target)
    for wanted in (parse_requirement(package["name"], text) for text in asked):
        if wanted.marker is None or wanted.marker.evaluate(target.markers):
            found = available.get(normalize_name(wanted.name))
            if not found or wanted.url or wanted.extras - {"toml"}:
                return False
            if found["version"] and not wanted.specifier.contains(found["version"], prereleases=True):
                return False
    return True
