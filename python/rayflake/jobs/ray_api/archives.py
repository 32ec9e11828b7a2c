"""The zips that a running cluster gets, cut from the image's own layers, so that they hold just what it does."""

import csv
import hashlib
import io
import json
import posixpath
import secrets
import tarfile
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from rayflake.jobs.image_files import ImageFiles
from rayflake.jobs.ray_api.contents import Wheel
from rayflake.jobs.ray_api.on_node.rayflake_job.copies import FROM_BASE, LAYER
from rayflake.jobs.ray_api.on_node.rayflake_job.start import SECRETS
from rayflake.model.reading import digest_of
from rayflake.registry.image import path_of
from rayflake_core.errors import UserError

# It tells the image's `uv` which extras and groups the packages are those of.
_CHOICES = "usr/share/rayflake/choices.json"


class File(NamedTuple):
    content: bytes
    mode: int = 0o644


Files = dict[str, File]


@dataclass(frozen=True)
class Archive:
    # For people.
    title: str
    # It follows from the content, so that a cluster that has it need not get it again.
    name: str
    files: Callable[[], Files]

    def zipped(self) -> bytes:
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as zipped:
            for name, (content, mode) in self.files().items():
                member = zipfile.ZipInfo(name)
                member.external_attr = (0o100000 | mode) << 16
                zipped.writestr(member, content, zipfile.ZIP_DEFLATED, compresslevel=1)
        return buffer.getvalue()


def _files_of_code(image: ImageFiles, with_wheels: bool) -> Files:
    """As a tar, since Ray takes from a zip neither links nor every name."""
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as layer:
        for member, stream in image.members("code"):
            layer.addfile(member, stream)
        for member, stream in image.members("inventory") if with_wheels else ():
            if member.name == _CHOICES:
                layer.addfile(member, stream)
    # The cluster's image has the same files below its code.
    return {LAYER: File(buffer.getvalue()), FROM_BASE: File(json.dumps(image.workspace_below_the_code).encode())}


def code_archive(image: ImageFiles, *, with_wheels: bool) -> Archive:
    names = ("code", "inventory") if with_wheels else ("code",)
    layers = [layer.diff_id for layer in image.layers if layer.name in names]
    digest = digest_of([layers, image.workspace_below_the_code])
    return Archive("the code", f"rayflake_{digest[:32]}", partial(_files_of_code, image, with_wheels))


def _paths_of(image: ImageFiles, name: str, wheel: Wheel) -> set[str]:
    """A wheel's digest is that of its RECORD."""
    for member, stream in image.members(wheel.layer):
        content = stream.read() if stream and member.name.endswith(".dist-info/RECORD") else b""
        if content and hashlib.sha256(content).hexdigest().startswith(wheel.digest):
            site = posixpath.dirname(posixpath.dirname(member.name))
            return {path_of(f"{site}/{row[0]}") for row in csv.reader(content.decode().splitlines()) if row}
    raise UserError(f"the image's layer {wheel.layer} lacks the files of {name}. Build the image again.")


def _files_of_wheel(image: ImageFiles, name: str, wheel: Wheel) -> Files:
    """Without bytecode, which names the files' places in the image."""
    paths = {path for path in _paths_of(image, name, wheel) if "/__pycache__/" not in path}
    return {
        path.removeprefix("/usr/"): File(stream.read(), member.mode)
        for member, stream in image.members(wheel.layer)
        if stream and (path := path_of(member.name)) in paths
    }


def wheel_archive(image: ImageFiles, name: str, wheel: Wheel) -> Archive:
    return Archive(f"{name} {wheel.version}", f"rayflake_{wheel.digest}", partial(_files_of_wheel, image, name, wheel))


def secrets_archive(variables: Mapping[str, str]) -> Archive:
    """Ray shows a job's variables in its dashboard, its logs and each worker's command line, but not its files.

    The name is random, since a digest would let whoever sees it test guesses.
    """
    files = {SECRETS: File(json.dumps(variables).encode(), 0o600)}
    return Archive("the Secrets' variables", f"rayflake_{secrets.token_hex(16)}", lambda: files)
