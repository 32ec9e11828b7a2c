"""Pushing an OCI layout, byte for byte. The layout may lack blobs that some repository has."""

import json
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rayflake.registry.faults import LostBlobs, RegistryError, in_parallel
from rayflake.registry.progress import progress
from rayflake.registry.repository import Repository
from rayflake.registry.transfers import Meter
from rayflake_core.layers.layout import blob_path, digest_of_bytes, top_of

# Where each blob that a layout lacks can be had, by its digest.
Origins = Mapping[str, Repository]


@dataclass(frozen=True)
class Contents:
    # Their descriptors. Each comes after those that it names.
    manifests: list[dict[str, Any]]
    # Sizes, by digest.
    blobs: dict[str, int]


def contents_of(oci: Path) -> Contents:
    blobs: dict[str, int] = {}

    def walk(descriptor: dict[str, Any]) -> Iterator[dict[str, Any]]:
        manifest = json.loads(blob_path(oci, descriptor["digest"]).read_bytes())
        for listed in manifest.get("manifests", []):
            yield from walk(listed)
        named = [manifest["config"], *manifest["layers"]] if "config" in manifest else []
        blobs.update((each["digest"], each["size"]) for each in named)
        yield descriptor

    return Contents(list(walk(top_of(oci))), blobs)


def fetch_blob(origin: Repository | None, digest: str, size: int, file: Path, meter: Meter) -> None:
    try:
        if not (origin and origin.download(digest, size, file, meter)):
            raise LostBlobs([digest], f"{origin.name if origin else 'the cache'} has lost the blob {digest}")
    except RegistryError as error:
        raise LostBlobs([digest], str(error)) from None


def _send_blobs(oci: Path, blobs: Mapping[str, int], repository: Repository, origins: Origins) -> bool:
    """Returns whether it lacked any."""

    def is_missing(digest: str) -> bool:
        return repository.lacks(digest, blobs[digest])

    def is_mounted(digest: str) -> bool:
        origin = origins.get(digest, repository)
        return origin is not repository and repository.mount(digest, origin) and not is_missing(digest)

    def send(digest: str) -> None:
        if (file := blob_path(oci, digest)).exists():
            return repository.upload_file(digest, file, new_meter())
        with tempfile.TemporaryDirectory(prefix="rayflake-") as scratch:
            fetch_blob(origins.get(digest), digest, blobs[digest], Path(scratch, "blob"), lambda _: None)
            return repository.upload_file(digest, Path(scratch, "blob"), new_meter())

    missing = [digest for digest, lacks in zip(blobs, in_parallel(is_missing, blobs), strict=True) if lacks]
    if lost := [each for each in missing if origins.get(each) is repository and not blob_path(oci, each).exists()]:
        raise LostBlobs(lost, f"{repository.name} has lost the blob {lost[0]}")
    to_send = [digest for digest, is_in in zip(missing, in_parallel(is_mounted, missing), strict=True) if not is_in]
    with progress(f"Pushing to {repository.name}", sum(map(blobs.__getitem__, to_send))) as new_meter:
        in_parallel(send, sorted(to_send, key=blobs.__getitem__, reverse=True))
    return bool(missing)


def _put_manifest(oci: Path, descriptor: Mapping[str, Any], repository: Repository, name: str) -> None:
    try:
        repository.put_manifest(name, blob_path(oci, descriptor["digest"]).read_bytes(), descriptor["mediaType"])
    except RegistryError as error:
        # A registry with immutable tags may refuse even the manifest that the tag names already.
        with suppress(RegistryError):
            if error.is_refusal and digest_of_bytes(repository.manifest(name) or b"") == descriptor["digest"]:
                print(f"{repository.name} has this image as {name} already.", file=sys.stderr)
                return
        raise


def push(oci: Path, repository: Repository, name: str, origins: Origins) -> None:
    """`name` is a tag, or the image's digest."""
    contents = contents_of(oci)

    def put_manifests() -> None:
        *listed, top = contents.manifests
        for descriptor in listed:
            _put_manifest(oci, descriptor, repository, descriptor["digest"])
        _put_manifest(oci, top, repository, name)

    # Pushing the same image again asks for each blob, and so repairs it.
    if (earlier := repository.earlier) and earlier != contents.manifests[-1]["digest"]:
        repository.note_blobs_of(earlier)
    repository.earlier = None
    _send_blobs(oci, contents.blobs, repository, origins)
    try:
        put_manifests()
    except RegistryError as error:
        # Registries have several ways to say that a blob is gone since it was looked for.
        repository.forget_blobs()
        if not (error.is_refusal and _send_blobs(oci, contents.blobs, repository, origins)):
            raise
        put_manifests()
