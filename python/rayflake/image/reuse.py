"""Taking an image's finished parts from a registry, and leaving there what lets the next build do so."""

import json
import sys
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from rayflake.image import cache_format, nix
from rayflake.image.trust import Source
from rayflake.registry.cosign import Key, PublicKey
from rayflake.registry.reference import Reference
from rayflake.registry.repository import RegistryError, Repository

# How many of a repository's cache manifests are searched, newest first.
_MOST_MANIFESTS = 20
_AT_ONCE = 8


@dataclass(frozen=True)
class Part:
    """A layer, the configuration or the audit of an image, as a folder in the store."""

    name: str
    # The hash of all that goes into it.
    key: str
    path: str
    is_reused: bool = False

    @property
    def is_layer(self) -> bool:
        return self.name.startswith("layer-")

    @property
    def is_whole(self) -> bool:
        return all(file.exists() for file in cache_format.blobs_of(Path(self.path)))


def _warn(error: RegistryError, consequence: str) -> None:
    print(f"warning: {error}; {consequence}.", file=sys.stderr)


def _offers(
    source: Repository, signers: Sequence[PublicKey] | None, keys: Sequence[str], wanted: Collection[str]
) -> Iterator[dict[str, str]]:
    """The entries of each manifest that may be trusted, best first, for as long as any key is still `wanted`."""
    passed_over: set[str] = set()
    for tag in cache_format.best_first(source.tags(), keys)[:_MOST_MANIFESTS]:
        if not wanted:
            break
        listing = cache_format.listing_in(source.manifest(tag))
        if useful := {key: entry for key, entry in listing.entries.items() if key in wanted}:
            if signers is None or listing.is_signed_by(signers):
                yield useful
            else:
                passed_over.update(useful)
    if not passed_over.isdisjoint(wanted):
        print(
            f"warning: {source.name} has layers that none of your keys has signed, so they are not taken from there. "
            "A build signs what it pushes with `--sign-layers KEY`.",
            file=sys.stderr,
        )


class Reuse:
    """`destinations` are the repositories that the image goes to. Without `copied_elsewhere`, it goes nowhere else."""

    def __init__(
        self,
        destinations: Sequence[Reference],
        sources: Sequence[Source],
        *,
        copied_elsewhere: bool,
        signer: Key | None = None,
    ) -> None:
        repositories = {each.name: Repository(each) for each in [*destinations, *(each.repository for each in sources)]}
        self._destinations = [repositories[name] for name in dict.fromkeys(each.name for each in destinations)]
        self._sources = [(repositories[each.repository.name], each.signers) for each in sources]
        self._signer = signer
        self._needs_blobs = copied_elsewhere or not destinations
        self._searched = False

    def _place_blob(self, file: Path, source: Repository) -> bool:
        """Has each destination hold the blob, or else fetches it to the file."""
        record = json.loads(file.with_name(cache_format.BLOB_RECORDS[file.name]).read_bytes())
        digest, size = record["digest"], record["size"]

        def holds(destination: Repository) -> bool:
            return destination.has_blob(digest, size) or (
                destination is not source and destination.mount(digest, source) and destination.has_blob(digest, size)
            )

        if not self._needs_blobs and all(map(holds, self._destinations)):
            return True
        return source.download(digest, size, file)

    def _unpack(self, part: Part, source: Repository, entry: str, folder: Path) -> bool:
        try:
            content = source.blob(entry, cache_format.LARGEST_ENTRY)
            return (
                content is not None
                and cache_format.unpack_entry(content, part.key, part.name, folder)
                and all(self._place_blob(file, source) for file in cache_format.blobs_of(folder))
            )
        except RegistryError as error:
            _warn(error, f"{part.name} is not taken from there")
            return False

    def take(self, parts: Sequence[Part], absent: Collection[str], scratch: Path) -> list[Part]:
        """Those of the parts with an `absent` path that a registry has, now in the store."""
        wanted = {part.key: part for part in parts if part.path in absent}
        folders: dict[Part, Path] = {}
        self._searched, tried = True, set()
        for source, signers in self._sources:
            try:
                for offered in _offers(source, signers, [part.key for part in parts], wanted):
                    with ThreadPoolExecutor(_AT_ONCE) as pool:
                        jobs = {}
                        for key, entry in offered.items():
                            if (attempt := (source.name, entry)) not in tried:
                                tried.add(attempt)
                                folder = scratch / "reused" / str(len(tried)) / wanted[key].name
                                jobs[key, folder] = pool.submit(self._unpack, wanted[key], source, entry, folder)
                    folders |= {wanted.pop(key): folder for (key, folder), job in jobs.items() if job.result()}
            except RegistryError as error:
                _warn(error, "no more layers are reused from there")
        if folders:
            layers = sum(part.is_layer for part in folders), sum(part.is_layer for part in parts)
            print("Layers that a registry has: {} of {}".format(*layers), file=sys.stderr)
        added = zip(folders, nix.add(list(folders.values())), strict=True)
        return [replace(part, path=path, is_reused=True) for part, path in added]

    def publish(self, parts: Sequence[Part], *, verify: bool) -> None:
        """Leaves an entry for each part in the destinations. With `verify`, entries that differ are superseded."""
        keys = [part.key for part in parts]
        for destination in self._destinations:
            try:
                existing = [
                    tag for tag in cache_format.best_first(destination.tags(), keys) if cache_format.is_for(tag, keys)
                ]
                newest = cache_format.listing_in(destination.manifest(existing[0])) if existing else None
                if newest and self._signer and not newest.is_signed_by([self._signer.public]):
                    newest = None
                if newest and not (verify or self._searched):
                    continue
                blobs = {part.key: cache_format.pack_entry(part.key, part.name, Path(part.path)) for part in parts}
                with ThreadPoolExecutor(_AT_ONCE) as pool:
                    list(pool.map(destination.upload, [cache_format.CONFIG, *blobs.values()]))
                if not newest or newest.entries != cache_format.listing_of(blobs).entries:
                    manifest = cache_format.manifest_of(blobs, self._signer)
                    destination.put_manifest(cache_format.new_tag(keys), manifest, cache_format.MANIFEST_TYPE)
            except RegistryError as error:
                _warn(error, "the image is there, but the next build cannot reuse its layers")
