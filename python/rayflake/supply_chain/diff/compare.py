"""The comparison of two images, in the shape that `rayflake diff --json` prints."""

import re
from collections.abc import Iterator, Mapping
from itertools import takewhile
from typing import Any

from rayflake.registry.image import INVENTORY, MAKEUP, Image, Layer
from rayflake.supply_chain.diff.files import PackageKey, changed_files

Packages = dict[PackageKey, dict[str, Any]]


def compare(old: Image, new: Image) -> dict[str, Any]:
    before, after = _packages(old), _packages(new)
    packages = list(_changed_packages(before, after))
    explained = {(each["type"], each["name"]) for each in packages if each["change"] != "rebuilt"}
    files = changed_files(*_layers_to_read(old, new, explained), explained)
    # These only say again what else has changed.
    restatements = (MAKEUP, INVENTORY) if packages else (MAKEUP,)
    return {
        "a": {"reference": old.reference, "digest": old.digest},
        "b": {"reference": new.reference, "digest": new.digest},
        "identical": old.digest == new.digest,
        "bytes": _bytes(old.layers, new.layers),
        "packages": packages,
        "layers": list(_changed_layers(old.layers, new.layers)),
        "config": list(_changed_settings(old.settings, new.settings)),
        "files": [file for file in files if file["path"] not in restatements],
    }


def _packages(image: Image) -> Packages:
    def name_of(package: Mapping[str, Any]) -> str:
        """A step may have installed it beside the image's own Python."""
        folder = str(package.get("path", "")).rpartition("/")[0]
        is_elsewhere = folder and not re.fullmatch("/usr/lib/python[^/]*/site-packages", folder)
        return f"{package['name']} in {folder}" if is_elsewhere else str(package["name"])

    return {(package["type"], name_of(package)): package for package in image.inventory["packages"]}


def _changed_packages(before: Packages, after: Packages) -> Iterator[dict[str, Any]]:
    for kind, name in sorted(before.keys() | after.keys(), key=lambda key: key[::-1]):
        was, now = (_artifact(packages.get((kind, name))) for packages in (before, after))
        if was != now:
            change = "rebuilt" if was and now and was["version"] == now["version"] else _change(was, now)
            yield {"name": name, "type": kind, "change": change, "a": was, "b": now}


def _artifact(package: Mapping[str, Any] | None) -> dict[str, Any] | None:
    return {key: package.get(key) for key in ("version", "file", "sha256")} if package else None


def _change(was: object, now: object) -> str:
    return "added" if was is None else "removed" if now is None else "changed"


def _bytes(old: list[Layer], new: list[Layer]) -> dict[str, int]:
    """What it costs to get the new image where the old one is.

    A registry, or a runtime that keeps the blobs, lacks only the new layers. One that keeps only what it unpacked
    (containerd as EKS sets it up, Docker) can reuse a layer only on top of the very same layers.
    """

    def size(layers: list[Layer], without: list[Layer]) -> int:
        known = {layer.digest for layer in without}
        return sum({layer.digest: layer.size for layer in layers if layer.digest not in known}.values())

    shared_base = len(list(takewhile(lambda pair: pair[0].diff_id == pair[1].diff_id, zip(old, new, strict=False))))
    return {"total": size(new, []), "new": size(new, old), "pull": size(new[shared_base:], [])}


def _changed_layers(old: list[Layer], new: list[Layer]) -> Iterator[dict[str, Any]]:
    before, after = ({layer.name: layer for layer in layers} for layers in (old, new))
    for name in after | before:
        was, now = before.get(name), after.get(name)
        if was and now and was.diff_id == now.diff_id:
            if was.digest != now.digest:
                yield {"name": name, "change": "recompressed", "bytes": now.size}
        else:
            yield {"name": name, "change": _change(was, now), "bytes": now.size if now else 0}


def _changed_settings(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    before, after = _flatten(old), _flatten(new)
    for name in sorted(before.keys() | after.keys()):
        was, now = before.get(name), after.get(name)
        if was != now:
            yield {"name": name, "change": _change(was, now), "a": was, "b": now}


def _flatten(settings: Mapping[str, Any]) -> dict[str, Any]:
    flat = dict(settings)
    variables = dict(line.partition("=")[::2] for line in flat.pop("Env", None) or [])
    for group, values in (("Env", variables), ("Labels", flat.pop("Labels", None) or {})):
        flat.update({f"{group}.{name}": value for name, value in values.items()})
    return flat


def _layers_to_read(
    old: Image, new: Image, explained: set[PackageKey]
) -> tuple[tuple[Image, list[Layer]], tuple[Image, list[Layer]]]:
    """The layers that differ, but for those in which every package has a new version: torch's takes long to read."""
    packages = [*_packages(old).items(), *_packages(new).items()]
    with_changes = {package["layer"] for key, package in packages if key in explained}
    skipped = with_changes - {package["layer"] for key, package in packages if key not in explained}

    def of(image: Image, other: Image) -> tuple[Image, list[Layer]]:
        shared = {layer.diff_id for layer in other.layers}
        return image, [layer for layer in image.layers if layer.diff_id not in shared and layer.name not in skipped]

    return of(old, new), of(new, old)
