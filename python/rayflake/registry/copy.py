"""Copying a built image to a destination. skopeo serves those that are neither a registry nor an OCI layout."""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from rayflake.documents import BadDocument, decode
from rayflake.files import write_atomically
from rayflake.registry import oci as formats
from rayflake.registry.destination import Destination
from rayflake.registry.faults import RegistryError
from rayflake.registry.push import Origins, contents_of, push
from rayflake.registry.reference import Reference
from rayflake.registry.repository import Repository
from rayflake_core.errors import UserError
from rayflake_core.layers.layout import INDEX, REF_NAME, blob_path, top_of

_STANDARD_ERROR = 2
# Else skopeo drops a SOCI index.
_WHOLE = ["--all", "--preserve-digests"]


class CopyError(UserError):
    """The text ends in the words of the registry, or of skopeo."""


def layout_digest(oci: Path) -> str:
    return str(top_of(oci)["digest"])


def push_image(oci: Path, reference: Reference, repository: Repository, origins: Origins) -> Reference:
    """Returns the reference by digest, which is the layout's own."""
    try:
        push(oci, repository, str(reference.digest or reference.tag), origins)
    except RegistryError as error:
        raise CopyError(f"the image is built, but could not be pushed to {reference}.\n{error}") from None
    return reference.with_digest(layout_digest(oci))


def _others_in(index: Path, tag: str | None) -> list[dict[str, object]]:
    if not index.exists():
        return []
    try:
        decode(content := index.read_bytes(), formats.Index)
    except BadDocument as error:
        raise UserError(f"{index} is damaged ({error}). Remove it, or choose another folder.") from None
    return [each for each in json.loads(content)["manifests"] if (each.get("annotations") or {}).get(REF_NAME) != tag]


def _add_to_layout(oci: Path, folder: Path, tag: str | None) -> None:
    """The folder's other images stay. It is a sound layout at every moment."""
    others, contents = _others_in(folder / "index.json", tag), contents_of(oci)
    for digest, size in (contents.blobs | {each["digest"]: each["size"] for each in contents.manifests}).items():
        target = blob_path(folder, digest)
        if not (target.exists() and target.stat().st_size == size):
            target.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".", dir=folder) as scratch:
                Path(shutil.copyfile(blob_path(oci, digest), Path(scratch, "blob"))).replace(target)
    top = {key: value for key, value in top_of(oci).items() if key != "annotations"}
    index = {"schemaVersion": 2, "manifests": [*others, top | ({"annotations": {REF_NAME: tag}} if tag else {})]}
    write_atomically(folder / "oci-layout", (oci / "oci-layout").read_bytes())
    write_atomically(folder / "index.json", json.dumps(index).encode())


def _copy_with(skopeo: Path, oci: Path, target: str, *, keeps_lists: bool) -> str:
    # A runtime's own store takes the image alone, without its SOCI index.
    options = _WHOLE if keeps_lists and top_of(oci)["mediaType"] == INDEX else []
    with tempfile.TemporaryDirectory() as scratch:
        digest = Path(scratch, "digest")
        # skopeo would end the layout's path at a colon.
        command = [str(skopeo), "--insecure-policy", "copy", *options, f"--digestfile={digest}", f"oci:{scratch}/oci"]
        Path(scratch, "oci").symlink_to(oci)
        # It shows its progress on standard output, which is for our result.
        result = subprocess.run([*command, target], stdout=_STANDARD_ERROR, stderr=subprocess.PIPE)
        said = result.stderr.decode(errors="replace")
        if result.returncode:
            raise CopyError(f"the image is built, but could not be copied to {target}.\nskopeo said: {said.strip()}")
        sys.stderr.write(said)
        return digest.read_text().strip()


def copy_image(oci: Path, name: str, tag: str, skopeo: Callable[[], Path], destination: Destination) -> str:
    """To any destination but a registry. Returns the copy's reference. `name` and `tag` fill in what it leaves out."""
    if destination.transport == "oci:":
        _add_to_layout(oci, Path(destination.place), destination.tag_in_layout(tag))
        return f"{name}@{layout_digest(oci)}"
    target = destination.for_skopeo(name, tag)
    return f"{name}@{_copy_with(skopeo(), oci, target, keeps_lists=destination.keeps_lists)}"
