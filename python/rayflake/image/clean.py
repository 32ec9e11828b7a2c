"""Freeing one project's share of the Nix store, and nothing else."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from rayflake.flake import pinned
from rayflake.image import nix
from rayflake.image.layouts import remove_images
from rayflake.image.store_lock import store_folder, store_to_ourselves
from rayflake.model.project import STATE_FOLDER
from rayflake_core.errors import UserError

# Every build leaves such lists of layers behind. They hold no package, but Nix deletes no layer that one names.
_LIST_OF_LAYERS = re.compile(
    r"[0-9a-z]{32}-(base\.json|(image-[a-z0-9-]+(-oci|\.json)|sbom|audit-of-code|copy-to(-[a-z-]+)?)(\.drv)?)"
)

Links = dict[Path, str]


@dataclass(frozen=True)
class Share:
    """What a project holds. Sizes are in bytes."""

    paths_to_free: set[str]
    to_free: int
    # What stays, because something in use needs it, or because other garbage refers to it.
    in_use: int
    behind_garbage: int


def links_of(folder: Path) -> Links:
    """The project's links into the store, with their targets."""
    state = (folder / STATE_FOLDER).resolve()
    entries = (Path(parent, name) for parent, folders, files in os.walk(state) for name in folders + files)
    targets = {entry: entry.readlink() for entry in entries if entry.is_symlink()}
    return {link: str(target) for link, target in targets.items() if target.parent == Path(store_folder())}


def _reached(start: Iterable[str], edges: Mapping[str, set[str]]) -> set[str]:
    found, waiting = set(), list(start)
    while waiting:
        if (path := waiting.pop()) in edges and path not in found:
            found.add(path)
            waiting += edges[path]
    return found


def share_of(links: Links) -> Share:
    store = nix.all_paths()
    keeps = {path: set(facts["references"]) for path, facts in store.items()}
    keeps_derivations, keeps_outputs = nix.is_on("keep-derivations"), nix.is_on("keep-outputs")
    for path, facts in store.items():
        if (deriver := facts.get("deriver")) in store:
            keeps[path] |= {deriver} if keeps_derivations else set()
            keeps[deriver] |= {path} if keeps_outputs else set()
    kept_by: dict[str, set[str]] = {path: set() for path in store}
    for path, kept in keeps.items():
        for each in kept:
            kept_by[each].add(path)

    seed = [pinned("seed/seed.json")[part]["path"] for part in ("builder", "fetcher")]
    others = [path for holder, path in nix.roots() if not _is_among(Path(holder), links)]
    held, in_use = _reached(links.values(), keeps), _reached(seed + others, keeps)
    garbage = (path for path in store.keys() - held - in_use if not _LIST_OF_LAYERS.fullmatch(Path(path).name))
    behind_garbage = _reached(garbage, keeps) - in_use
    to_free = _reached(held - in_use - behind_garbage, kept_by)

    def size(paths: set[str]) -> int:
        return sum(store[path]["narSize"] for path in paths)

    return Share(to_free, size(to_free), size(held & in_use), size(held & behind_garbage))


def _is_among(holder: Path, links: Links) -> bool:
    """Nix knows a link by the path that it was made under, which may lead through other links."""
    return Path(os.path.realpath(holder.parent), holder.name) in links


def free(folder: Path) -> Share:
    with store_to_ourselves():
        links = links_of(folder)
        share = share_of(links)
        try:
            for link in links:
                link.unlink()
            nix.delete(share.paths_to_free)
        except UserError as error:
            _put_back(links)
            raise UserError(f"{error}\nIf another Nix command is using that path, clean again after it.") from None
        except BaseException:
            _put_back(links)
            raise
        remove_images(folder / STATE_FOLDER)
    return share


def _put_back(links: Links) -> None:
    """So that the next run finds what is left."""
    gone = nix.absent(list(links.values()))
    for link, target in links.items():
        if target not in gone:
            nix.keep([target], link)
