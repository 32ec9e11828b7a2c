"""An image's inventory once its steps have run: with the packages that they installed, without those they removed."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct

from rayflake_core.audit.image_tree import ImageTree
from rayflake_core.audit.summary import Summary
from rayflake_core.errors import BuildError
from rayflake_core.layers.tar import WHITEOUT
from rayflake_core.names import normalize_name
from rayflake_make.recipe import Made

Package = dict[str, Any]

_OWN_METADATA = re.compile(r"/usr/lib/python[^/]*/site-packages/[^/]*\.(dist|egg)-info")


class StepDone(Struct, frozen=True):
    name: str
    layer: str
    network: bool


def _is_there(package: Package, files: Mapping[str, Mapping[str, Any]], tree: ImageTree) -> bool:
    """A wheel is gone with its metadata, as pip sees it. Any other package is gone with its last file."""
    owner = f"{package['type']}:{package['name']}"
    folders = files.get(owner, {})
    metadata = [f"{each}/METADATA" for each in folders if package["type"] == "pypi" and _OWN_METADATA.fullmatch(each)]
    if metadata:
        return any((now := tree.owner_of(path)) and not now.startswith("step:") for path in metadata)
    return not folders or any(tree.owner_of(f"{each}/{name}") for each, names in folders.items() for name in names)


def _installed(layer: Made, step: str, owner: str, tree: ImageTree) -> Iterator[Package]:
    for path, declared in layer.document("declared.json").items():
        fields = {key.lower(): value for key, value in declared["own"]}
        owners = (tree.owner_of(each) for each in (f"{path}/METADATA", f"{path}/PKG-INFO", path))
        if owner in owners and fields.get("name") and fields.get("version"):
            yield {
                "type": "pypi",
                "name": normalize_name(fields["name"]),
                "version": fields["version"].strip(),
                "file": None,
                "sha256": None,
                "layer": step,
                "builtFromSource": False,
                "path": path,
            }


def _refuse_stale(step: str, summary: Summary, tree: ImageTree) -> None:
    """A step with the network is not run again for a new lock, so it may have replaced a version that is gone."""

    def name_of(metadata: str) -> str:
        return normalize_name(metadata.removeprefix(WHITEOUT).partition("-")[0])

    folders = summary["files"].get(f"step:{step}", {})
    paths = {*folders, *(f"{folder}/{name}" for folder, names in folders.items() for name in names)}
    for site, _, touched in (path.rpartition("/") for path in sorted(paths) if _OWN_METADATA.fullmatch(path)):
        for other in tree.names_in(site):
            owner = tree.owner_of(f"{site}/{other}/METADATA") or ""
            if other != touched and name_of(other) == name_of(touched) and owner.startswith("pypi:"):
                raise BuildError(
                    f"the step `{step}` installs or removes {name_of(other)}, and leaves the lock's "
                    f"{posixpath.splitext(other)[0]} half in place. If the lock has changed since the step ran, run "
                    f"`rayflake lock --update {step}`. Otherwise have the step uninstall it first."
                )


def after_steps(inventory: dict[str, Any], layers: Mapping[str, Made], steps: Sequence[StepDone]) -> dict[str, Any]:
    if not steps:
        return inventory
    summaries = [layer.document("summary.json") for layer in layers.values()]
    tree, files = (
        ImageTree(summaries),
        {owner: each for summary in summaries for owner, each in summary["files"].items()},
    )
    added: list[Package] = []
    for step in steps:
        if step.network:
            _refuse_stale(step.name, layers[step.layer].document("summary.json"), tree)
        added += _installed(layers[step.layer], step.layer, f"step:{step.name}", tree)
    removed = [each for each in inventory["packages"] if not _is_there(each, files, tree)]
    kept = [each for each in inventory["packages"] if each not in removed]
    # Of two with one name, readers take the later: the one that the image's Python imports.
    elsewhere = [each for each in added if not _OWN_METADATA.fullmatch(each["path"])]
    packages = elsewhere + kept + [each for each in added if each not in elsewhere]
    return inventory | {"packages": packages} | ({"removedBySteps": removed} if removed else {})
