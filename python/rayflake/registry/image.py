"""Reading an image that rayflake built, from an OCI layout or a registry, one layer at a time."""

import csv
import gzip
import hashlib
import os
import tarfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any, cast

import zstandard
from msgspec import Struct

from rayflake.documents import Versioned, decode
from rayflake.registry import oci
from rayflake.registry.faults import LostBlobs, RegistryError, in_parallel
from rayflake.registry.progress import progress
from rayflake.registry.push import fetch_blob
from rayflake.registry.reference import Reference, is_digest, parse_reference
from rayflake.registry.repository import Repository
from rayflake_core.cpu import CPU
from rayflake_core.errors import UserError

INVENTORY = "/usr/share/rayflake/inventory.json"
MAKEUP = "/usr/share/rayflake/makeup.json"
_DAMAGE = (ValueError, csv.Error, tarfile.TarError, zstandard.ZstdError, zlib.error, gzip.BadGzipFile, EOFError)
_SOURCES = "Give an OCI layout (`rayflake build --to oci:DIR`, `nix build .#IMAGE.oci`) or docker://REGISTRY/NAME:TAG."


class _Package(Struct):
    type: str
    name: str
    version: str
    layer: str
    file: str | None = None
    sha256: str | None = None


class _Inventory(Struct):
    """What the users of `Image.inventory` rely on."""

    image: str
    packages: list[_Package]


@dataclass(frozen=True)
class Layer:
    name: str
    digest: str
    size: int
    media_type: str
    # The digest of its tar, which compression does not change.
    diff_id: str


def path_of(member_name: str) -> str:
    return os.path.normpath("/" + member_name.lstrip("/"))


class Image(ABC):
    def __init__(self, reference: str, folder: Path) -> None:
        self.reference = reference
        self.folder = folder
        with self.reading("its manifest"):
            raw = self._manifest()
            self.digest = f"sha256:{hashlib.sha256(raw).hexdigest()}"
            if (listed := decode(raw, oci.IndexOrManifest).manifests) is not None:
                raw = self._listed_manifest(self._only_image_in(listed))
            manifest = decode(raw, oci.Manifest)
        with self.reading("its config"):
            raw = self._config(manifest.config.digest)
            config = decode(raw, oci.Config)
            self.settings: dict[str, Any] = decode(raw, oci.AllSettings).config or {}
            steps = [step.created_by or "" for step in config.history or [] if not step.empty_layer]
            names = {at: step.split()[-1] for at, step in enumerate(steps) if step.startswith("rayflake layer ")}
            blobs = zip(manifest.layers, config.rootfs.diff_ids, strict=True)
            self.layers = [
                Layer(names.get(at, f"#{at + 1}"), blob.digest, blob.size, blob.media_type, diff_id)
                for at, (blob, diff_id) in enumerate(blobs)
            ]

    def _only_image_in(self, listed: list[oci.Pointer]) -> str:
        """A lazy image is a list of the image and its SOCI index."""
        images = [each.digest for each in listed if not each.artifact_type]
        if len(images) != 1 or not is_digest(images[0]):
            raise UserError(f"{self.reference} is a list of images. Name the one for linux/{CPU.oci} by its digest.")
        return images[0]

    @abstractmethod
    def _manifest(self) -> bytes: ...

    @abstractmethod
    def _listed_manifest(self, digest: str) -> bytes: ...

    @abstractmethod
    def _config(self, digest: str) -> bytes: ...

    @abstractmethod
    def fetch(self, layers: Collection[Layer]) -> None:
        """Makes these layers ready for `members`."""

    @cached_property
    def inventory(self) -> dict[str, Any]:
        layers = [layer for layer in self.layers if layer.name == "inventory"]
        self.fetch(layers)
        with self.reading(INVENTORY):
            for layer in layers:
                for member, content in self.members(layer):
                    if content and path_of(member.name) == INVENTORY:
                        raw = content.read()
                        if decode(raw, Versioned).version != 1:
                            raise UserError(f"{self.reference} was built by a newer rayflake. Upgrade this one.")
                        decode(raw, _Inventory)
                        return decode(raw, dict[str, Any])
        raise UserError(f"{self.reference} has no list of packages: rayflake did not build it, or it was flattened.")

    def members(self, layer: Layer) -> Iterator[tuple[tarfile.TarInfo, IO[bytes] | None]]:
        """Each entry of the layer, with its content if it is a file. That can be read until the next entry is taken."""
        with self._blob(layer.digest).open("rb") as blob:
            stream: IO[bytes] = blob
            if layer.media_type.endswith("zstd"):
                stream = zstandard.ZstdDecompressor().stream_reader(blob, read_across_frames=True)
            elif layer.media_type.endswith("gzip"):
                stream = cast(IO[bytes], gzip.GzipFile(fileobj=blob))
            if os.fstat(blob.fileno()).st_size != layer.size:
                raise UserError(f"{self.reference}: the layer {layer.name} is incomplete. Copy the image again.")
            with tarfile.open(fileobj=stream, mode="r|", bufsize=1 << 16) as tar:
                for member in tar:
                    yield member, tar.extractfile(member) if member.isfile() else None

    @contextmanager
    def reading(self, part: str) -> Iterator[None]:
        try:
            yield
        except _DAMAGE as error:
            raise UserError(f"{self.reference}: {part} is damaged ({error}). Copy the image again.") from error

    def _blob(self, digest: str) -> Path:
        if not is_digest(digest):
            raise UserError(f"{self.reference}: {digest!r} is not a digest. Copy the image again.")
        return self.folder.joinpath("blobs", *digest.split(":"))


class Layout(Image):
    def __init__(self, reference: str, folder: Path, tag: str | None = None) -> None:
        self._tag = tag
        super().__init__(reference, folder)

    def _manifest(self) -> bytes:
        if not (self.folder / "index.json").is_file():
            raise UserError(
                f"{self.reference} {'is no image' if self.folder.exists() else 'does not exist'}. {_SOURCES}"
            )
        entries = decode((self.folder / "index.json").read_bytes(), oci.Index).manifests
        tags = {(each.annotations or {}).get("org.opencontainers.image.ref.name"): each for each in entries}
        # Copying to oci:DIR again leaves the older images in it, with no tag or before the new one.
        named = list(filter(None, tags))
        tag = named[0] if self._tag is None and len(named) == 1 else self._tag
        if tag not in tags or (tag is None and named):
            known = ", ".join(named) or "none"
            raise UserError(f"{self.reference}: name one of its images, as oci:{self.folder}:TAG. Its tags: {known}.")
        return self._blob(tags[tag].digest).read_bytes()

    def _listed_manifest(self, digest: str) -> bytes:
        return self._blob(digest).read_bytes()

    def _config(self, digest: str) -> bytes:
        return self._blob(digest).read_bytes()

    def fetch(self, layers: Collection[Layer]) -> None:
        """They are on the disk already."""


class Remote(Image):
    """An image in a registry. `folder` is scratch space for the layers that are fetched."""

    def __init__(self, reference: str, folder: Path, location: Reference) -> None:
        self._repository, self._name = Repository(location), location.digest or location.tag or "latest"
        super().__init__(reference, folder)

    @contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            yield
        except (RegistryError, LostBlobs) as error:
            raise UserError(f"{self.reference} cannot be read.\n{error}") from None

    def _manifest(self) -> bytes:
        return self._listed_manifest(self._name)

    def _listed_manifest(self, digest: str) -> bytes:
        with self._asking():
            return self._repository.required_manifest(digest)

    def _config(self, digest: str) -> bytes:
        with self._asking():
            if not is_digest(digest) or (content := self._repository.blob(digest)) is None:
                raise RegistryError(f"The registry has lost its config, {digest!r}.")
        return content

    def fetch(self, layers: Collection[Layer]) -> None:
        def download(digest: str) -> None:
            self._blob(digest).parent.mkdir(parents=True, exist_ok=True)
            fetch_blob(self._repository, digest, sizes[digest], self._blob(digest), new_meter())

        sizes = {layer.digest: layer.size for layer in layers if not self._blob(layer.digest).exists()}
        with self._asking(), progress(f"Reading {self._repository.name}", sum(sizes.values())) as new_meter:
            in_parallel(download, sizes)


def open_image(reference: str, scratch: Path) -> Image:
    location = parse_reference(reference.removeprefix("docker://"))
    if reference.startswith("docker://"):
        if location is None:
            raise UserError(f"{reference!r} is not valid. Write docker://REGISTRY/NAME:TAG, with NAME in lower case.")
        return Remote(reference, scratch, location)
    if reference.startswith("oci:"):
        folder, _, tag = reference.removeprefix("oci:").partition(":")
        return Layout(reference, Path(folder), tag or None)
    # What `build` and `release` print. A mistyped folder has no tag or digest, so no registry hears of it.
    if location and location.registry and (location.digest or location.tag) and not Path(reference).exists():
        return Remote(reference, scratch, location)
    return Layout(reference, Path(reference))
