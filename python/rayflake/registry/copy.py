"""Copying a built image to a skopeo destination: the one way in which `build` and `release` push."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from rayflake.registry.destination import parse_destination
from rayflake.registry.reference import Reference, parse_reference
from rayflake.registry.skopeo import digest_at, login_advice, reaching
from rayflake_core.errors import UserError

_STANDARD_ERROR = 2
_LIST = "application/vnd.oci.image.index.v1+json"
# Else skopeo drops a SOCI index, and may take another compression of a layer that the registry has.
_WHOLE = ["--all", "--preserve-digests"]


class CopyError(UserError):
    """skopeo failed. The text ends in its own words."""


def _top(oci: Path) -> dict[str, str]:
    (descriptor,) = json.loads((oci / "index.json").read_bytes())["manifests"]
    return dict(descriptor)


def layout_digest(oci: Path) -> str:
    return _top(oci)["digest"]


def copy_image(oci: Path, name: str, tag: str, skopeo: Path, destination: str) -> str:
    """Returns the copy's reference by digest. `name` and `tag` fill in what `destination` leaves out."""
    parsed = parse_destination(destination)
    target = parsed.for_skopeo(name, tag)
    if parsed.in_registry and (reference := parse_reference(target.removeprefix(parsed.transport))):
        return str(push(oci, reference, skopeo))
    # A runtime's own store takes the image alone, without its SOCI index.
    options = _WHOLE if parsed.keeps_lists and _top(oci)["mediaType"] == _LIST else []
    return f"{name}@{_copy(oci, target, skopeo, options, {})}"


def push(oci: Path, reference: Reference, skopeo: Path) -> Reference:
    """Returns the reference by digest, which is the layout's own."""
    digest = layout_digest(oci)
    with reaching(reference, "dest-") as (options, variables):
        try:
            _copy(oci, f"docker://{reference}", skopeo, [*_WHOLE, *options], variables)
        except CopyError as error:
            # A registry with immutable tags may refuse even the manifest that the tag names already.
            if "manifest" not in str(error) or digest_at(reference, skopeo) != digest:
                raise CopyError(f"{error}{login_advice(reference, str(error))}") from None
            print(f"{reference} is this image already.", file=sys.stderr)
    return reference.with_digest(digest)


def _copy(oci: Path, target: str, skopeo: Path, options: Sequence[str], variables: Mapping[str, str]) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        digest = Path(scratch, "digest")
        command = [str(skopeo), "--insecure-policy", "copy", *options, f"--digestfile={digest}", f"oci:{oci}", target]
        # skopeo shows its progress on standard output, which is for our result.
        result = subprocess.run(command, stdout=_STANDARD_ERROR, stderr=subprocess.PIPE, env=os.environ | variables)
        said = result.stderr.decode(errors="replace")
        if result.returncode:
            raise CopyError(f"the image is built, but could not be copied to {target}.\nskopeo said: {said.strip()}")
        sys.stderr.write(said)
        return digest.read_text().strip()
