"""Taking an image's finished parts from a registry, and leaving there what lets the next build do so."""

import json
import sys
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from rayflake.image import cache_format, nix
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


class Reuse:
    """`destinations` are the repositories that the image goes to. Without `copied_elsewhere`, it goes nowhere else."""

    def __init__(
        self, destinations: Sequence[Reference], sources: Sequence[Reference], *, copied_elsewhere: bool
    ) -> None:
        repositories = {each.name: Repository(each) for each in [*destinations, *sources]}
        self._destinations = [repositories[name] for name in dict.fromkeys(each.name for each in destinations)]
        self._sources = list(repositories.values())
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
        for source in self._sources:
            try:
                tags = cache_format.best_first(source.tags(), [part.key for part in parts])[:_MOST_MANIFESTS]
                for tag in (tag for tag in tags if wanted):
                    offered = cache_format.entries_in(source.manifest(tag)).items()
                    with ThreadPoolExecutor(_AT_ONCE) as pool:
                        jobs = {}
                        for key, entry in offered:
                            if key in wanted and (attempt := (source.name, entry)) not in tried:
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
                if existing and not (verify or self._searched):
                    continue
                blobs = {part.key: cache_format.pack_entry(part.key, part.name, Path(part.path)) for part in parts}
                manifest = cache_format.manifest_of(blobs)
                with ThreadPoolExecutor(_AT_ONCE) as pool:
                    list(pool.map(destination.upload, [cache_format.CONFIG, *blobs.values()]))
                if not existing or destination.manifest(existing[0]) != manifest:
                    destination.put_manifest(cache_format.new_tag(keys), manifest, cache_format.MANIFEST_TYPE)
            except RegistryError as error:
                _warn(error, "the image is there, but the next build cannot reuse its layers")
