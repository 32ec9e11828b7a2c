"""The finished images in `.rayflake/KIND/images`. `oci` links to the last; the others go once none is in use."""

import os
from collections.abc import Callable
from pathlib import Path

from rayflake.image.held_folders import finished_folder, mark_finished, new_folder, remove_unheld

BASE_RECORD = "base.json"
_IMAGES, _LINK = "images", "oci"


def image_folder(state: Path, key: str, write: Callable[[Path], None]) -> Path:
    """The one with that key. If there is none, `write` fills a new one."""
    (parent := state / _IMAGES).mkdir(exist_ok=True)
    if folder := finished_folder(parent, key):
        return folder
    folder = new_folder(parent, f"{key}.")
    # As open as its parent: a container engine may read it as another user.
    folder.chmod(parent.stat().st_mode)
    write(folder)
    mark_finished(folder)
    return folder


def set_last(state: Path, oci: Path | None) -> None:
    """None is for an image that this machine doesn't have whole."""
    link = state / _LINK
    if oci is None:
        link.unlink(missing_ok=True)
    else:
        new = oci.with_name(f"link-{os.urandom(8).hex()}")
        new.symlink_to(oci.relative_to(state))
        new.replace(link)
    remove_unheld((state / _IMAGES).iterdir(), lambda folder: link.resolve().parent == folder.resolve())


def remove_builds(state_folder: Path) -> bool:
    """Of every kind and variant. Returns whether any held something in the Nix store."""
    for images in [*state_folder.glob(f"*/{_IMAGES}"), *state_folder.glob(f"variants/*/*/{_IMAGES}")]:
        set_last(images.parent, None)
        images.with_name(BASE_RECORD).unlink(missing_ok=True)
    entries = (Path(parent, name) for parent, folders, files in os.walk(state_folder) for name in folders + files)
    store = Path(os.environ.get("NIX_STORE_DIR") or "/nix/store")
    links = [entry for entry in entries if entry.is_symlink() and entry.readlink().parent == store]
    for link in links:
        link.unlink(missing_ok=True)
    return bool(links)
