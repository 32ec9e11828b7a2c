"""What a build backend would make of a pyproject.toml that states everything: the metadata, and where the code is."""

import base64
import csv
import hashlib
import io
import json
import posixpath
import re
from collections.abc import Collection
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote

from rayflake_core.errors import BuildError
from rayflake_core.layers.tar import Entry

Table = dict[str, Any]

_FUNCTION = re.compile(r"[\w.]+\s*:\s*[\w.]+\s*(\[.*\])?\s*")


def _at(table: Any, *keys: str) -> Any:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table


def _entry_points(pyproject: Table) -> dict[str, dict[str, str]]:
    project, poetry = pyproject["project"], pyproject["tool"].get("poetry", {})
    # Poetry also takes a table, with the function under one of two keys.
    older = {
        name: target if isinstance(target, str) else target.get("callable") or target.get("reference")
        for name, target in poetry.get("scripts", {}).items()
        if isinstance(target, str) or target.get("type") != "file"
    }
    groups = poetry.get("plugins", {}) | project.get("entry-points", {})
    groups |= {"console_scripts": older | project.get("scripts", {}), "gui_scripts": project.get("gui-scripts", {})}
    for kind in ("console_scripts", "gui_scripts"):
        # No installer could make a program of any other.
        groups[kind] = {name: target for name, target in groups[kind].items() if _FUNCTION.fullmatch(target or "")}
    return {group: entries for group, entries in groups.items() if entries}


def _metadata(name: str, version: str, project: Table) -> str:
    fields = [("Metadata-Version", "2.1"), ("Name", project.get("name", name)), ("Version", version)]
    fields += [("Summary", project.get("description")), ("Requires-Python", project.get("requires-python"))]
    fields += [("Requires-Dist", requirement) for requirement in project.get("dependencies", [])]
    for extra, requirements in sorted(project.get("optional-dependencies", {}).items()):
        fields.append(("Provides-Extra", extra))
        for requirement in requirements:
            wanted, _, marker = requirement.partition(";")
            condition = f"({marker.strip()}) and " if marker.strip() else ""
            fields.append(("Requires-Dist", f"{wanted.strip()} ; {condition}extra == '{extra}'"))
    return "".join(f"{key}: {' '.join(value.split())}\n" for key, value in fields if value)


def _script(target: str, python: str) -> str:
    module, _, function = "".join(target.partition("[")[0].split()).partition(":")
    return (
        f"#!/usr/bin/python{python}\nimport sys\n\nfrom {module} import {function.partition('.')[0]}\n\n"
        f'if __name__ == "__main__":\n    sys.exit({function}())\n'
    )


def direct_url(path: str) -> str:
    return json.dumps(
        {"url": f"file://{quote(str(PurePosixPath('/workspace', path)))}", "dir_info": {"editable": True}}
    )


def _record(files: dict[str, bytes], own_name: str) -> bytes:
    def hash_of(content: bytes) -> str:
        return f"sha256={base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b'=').decode()}"

    rows = [[name, hash_of(content), str(len(content))] for name, content in files.items()]
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(sorted([*rows, [own_name, "", ""]]))
    return text.getvalue().encode()


def installed_files(name: str, version: str, path: str, pyproject: Table, python: str) -> dict[str, Entry]:
    """What an editable install has outside the project's folder: the metadata and the scripts."""
    info = "-".join(re.sub(r"[^A-Za-z0-9.+!]+", "_", part) for part in (name, version)) + ".dist-info"
    groups = _entry_points(pyproject)
    texts = {
        f"{info}/METADATA": _metadata(name, version, pyproject["project"]),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nGenerator: rayflake\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/INSTALLER": "rayflake\n",
        f"{info}/direct_url.json": direct_url(path),
        f"{info}/entry_points.txt": "".join(
            f"[{group}]\n" + "".join(f"{entry} = {target}\n" for entry, target in sorted(entries.items()))
            for group, entries in sorted(groups.items())
        ),
    }
    for script, target in (groups.get("console_scripts", {}) | groups.get("gui_scripts", {})).items():
        if "/" in script or not script.strip("."):
            raise BuildError(f"{name} has a script named {script!r}, which is no file's name. Mend its pyproject.toml.")
        texts[f"../../../bin/{script}"] = _script(target, python)
    files = {file: text.encode() for file, text in texts.items()}
    files[f"{info}/RECORD"] = _record(files, f"{info}/RECORD")
    site_packages = f"/usr/lib/python{python}/site-packages"
    return {
        posixpath.normpath(f"{site_packages}/{file}"): Entry(content, 0o644 if file.startswith(info) else 0o755)
        for file, content in files.items()
    }


def import_roots(name: str, path: str, pyproject: Table, files: Collection[str]) -> list[str]:
    """The folders from which the modules of the package at `path` are imported. All start at the project's folder."""
    start = "" if path == "." else f"{path}/"
    below = {file.removeprefix(start) for file in files if file.startswith(start)}
    return [posixpath.normpath(f"{path}/{root or '.'}") for root in _roots_below(name, pyproject, below)]


def _has(files: Collection[str], module: str) -> bool:
    return f"{module}.py" in files or any(file.startswith(f"{module}/") for file in files)


def _where_module_is(name: str, files: Collection[str], otherwise: str) -> list[str]:
    module = re.sub(r"[-.]+", "_", name)
    marks = ((root, f"{start}{module}") for root, start in ((".", ""), ("src", "src/")))
    found = (root for root, place in marks if f"{place}/__init__.py" in files or f"{place}.py" in files)
    return [next(found, "." if _has(files, module) and not _has(files, f"src/{module}") else otherwise)]


def _hatchs_roots(name: str, table: Table, files: Collection[str]) -> list[str]:
    # A key of the wheel's replaces the same key of the build's.
    settings = table | (_at(table, "targets", "wheel") or {})
    sources = [
        *settings.get("sources", []),
        *(posixpath.dirname(each.rstrip("/")) for each in settings.get("packages", [])),
    ]
    if settings.keys() & {"include", "only-include"}:
        return [*sources, "."]
    return sources if "packages" in settings else [*sources, *_where_module_is(name, files, ".")]


def _setuptools_roots(table: Table, usual: str) -> list[str]:
    stated = [*(_at(table, "packages", "find", "where") or []), *table.get("package-dir", {}).values()]
    # It looks into src/ only when it is told of no package at all.
    return stated or ["." if table.keys() & {"packages", "py-modules"} else usual]


def _pdms_roots(table: Table, usual: str) -> list[str]:
    if "package-dir" in table:
        return [table["package-dir"]]
    if includes := table.get("includes"):
        return ["src" if any(PurePosixPath(each).is_relative_to("src") for each in includes) else "."]
    return [usual]


def _roots_below(name: str, pyproject: Table, files: Collection[str]) -> list[str]:
    tool, backend = pyproject["tool"], pyproject["backend"].partition(".")[0]
    usual = "src" if _has(files, "src") else "."
    if backend == "hatchling":
        return _hatchs_roots(name, _at(tool, "hatch", "build") or {}, files)
    if backend == "setuptools":
        return _setuptools_roots(tool.get("setuptools", {}), usual)
    if backend == "pdm":
        return _pdms_roots(_at(tool, "pdm", "build") or {}, usual)
    if backend == "uv_build":
        return [pyproject["build-backend"].get("module-root", "src")]
    if backend == "poetry" and (packages := _at(tool, "poetry", "packages")):
        return [package.get("from", ".") for package in packages]
    return _where_module_is((_at(tool, "flit", "module", "name") or name).partition(".")[0], files, usual)
