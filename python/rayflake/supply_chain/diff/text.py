"""A comparison, for people."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

_MOST_FILES = 50
_SIGNS = {"added": "+", "removed": "-"}


def describe(report: Mapping[str, Any]) -> Iterator[str]:
    for side in ("a", "b"):
        yield f"{side.upper()}  {report[side]['digest']}  {report[side]['reference']}"
    if report["identical"]:
        yield "The images are the same, bit for bit."
        return
    sections = [
        ("Packages", report["packages"], _package),
        ("Layers", report["layers"], _layer),
        ("Config", report["config"], _setting),
        ("Files that no change of version explains", report["files"][:_MOST_FILES], _file),
    ]
    for title, changes, line in sections:
        if changes:
            yield f"\n{title}"
            yield from (f"  {_SIGNS.get(each['change'], '~')} {line(each)}" for each in changes)
    if len(report["files"]) > _MOST_FILES:
        yield f"  and {len(report['files']) - _MOST_FILES} more, which --json lists"
    if not any(changes for _, changes, _ in sections):
        yield "\nThe packages, files and settings are the same. The order of the layers, or other metadata, differs."
    total, new, pull = (size_in_words(report["bytes"][key]) for key in ("total", "new", "pull"))
    yield f"\nB is {total}, of which {new} is in layers that A lacks."
    yield f"A node that has A pulls {pull}: every layer from the first one that differs."


def _package(package: Mapping[str, Any]) -> str:
    sides = [side for side in (package["a"], package["b"]) if side]
    if package["change"] != "rebuilt":
        return f"{package['name']} ({package['type']}) {' -> '.join(side['version'] for side in sides)}"
    key = "file" if sides[0]["file"] != sides[1]["file"] else "sha256"
    return f"{package['name']} ({package['type']}) {sides[0]['version']}, rebuilt: {sides[0][key]} -> {sides[1][key]}"


def _layer(layer: Mapping[str, Any]) -> str:
    if layer["change"] == "removed":
        return str(layer["name"])
    note = ", the same files compressed another way" if layer["change"] == "recompressed" else ""
    return f"{layer['name']}: {size_in_words(layer['bytes'])}{note}"


def _setting(setting: Mapping[str, Any]) -> str:
    values = (json.dumps(setting[side], ensure_ascii=False) for side in ("a", "b") if setting[side] is not None)
    return f"{setting['name']}: {' -> '.join(values)}"


def _file(file: Mapping[str, Any]) -> str:
    path = file["path"] if file["path"].isprintable() else json.dumps(file["path"])
    owner = f" ({file['package']})" if file["package"] else ""
    return f"{path}{owner}: {', '.join(file['differsIn'])}" if file["differsIn"] else f"{path}{owner}"


def size_in_words(count: int) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= scale:
            return f"{count / scale:.1f} {unit}"
    return f"{count} B"
