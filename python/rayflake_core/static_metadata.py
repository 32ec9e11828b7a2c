"""What a build backend would make of a pyproject.toml that states everything: the metadata, and where the code is."""

import re
import zipfile
from pathlib import Path, PurePosixPath
from typing import Any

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
    for extra, requirements in project.get("optional-dependencies", {}).items():
        fields.append(("Provides-Extra", extra))
        for requirement in requirements:
            wanted, _, marker = requirement.partition(";")
            condition = f"({marker.strip()}) and " if marker.strip() else ""
            fields.append(("Requires-Dist", f"{wanted.strip()} ; {condition}extra == '{extra}'"))
    return "".join(f"{key}: {' '.join(value.split())}\n" for key, value in fields if value)


def write_metadata_wheel(name: str, version: str, pyproject: Table, folder: Path) -> Path:
    """A wheel with the project's metadata and entry points, and none of its code."""
    stem = "-".join(re.sub(r"[^A-Za-z0-9.+!]+", "_", part) for part in (name, version))
    files = {
        "METADATA": _metadata(name, version, pyproject["project"]),
        "WHEEL": "Wheel-Version: 1.0\nGenerator: rayflake\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "entry_points.txt": "".join(
            f"[{group}]\n" + "".join(f"{entry} = {target}\n" for entry, target in entries.items())
            for group, entries in _entry_points(pyproject).items()
        ),
        "RECORD": "",
    }
    wheel = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for file, text in files.items():
            archive.writestr(f"{stem}.dist-info/{file}", text)
    return wheel


def import_roots(name: str, pyproject: Table, folder: Path) -> list[str]:
    """The folders, below the package's `folder`, from which its modules are imported."""
    tool = pyproject["tool"]
    hatch = _at(tool, "hatch", "build", "targets", "wheel") or _at(tool, "hatch", "build") or {}
    hatch_sources = hatch.get("sources")
    stated = [
        *(_at(tool, "setuptools", "packages", "find", "where") or []),
        _at(tool, "setuptools", "package-dir", ""),
        *(hatch_sources or [str(PurePosixPath(package).parent) for package in hatch.get("packages", [])]),
        *(package.get("from", ".") for package in _at(tool, "poetry", "packages") or []),
        _at(tool, "pdm", "build", "package-dir"),
        pyproject["build-backend"].get("module-root"),
    ]
    if roots := [root or "." for root in stated if root is not None]:
        return roots
    module = name.replace("-", "_")
    is_flat = (folder / module).is_dir() or (folder / f"{module}.py").is_file() or not (folder / "src").is_dir()
    return ["."] if is_flat else ["src"]
