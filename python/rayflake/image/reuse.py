"""Taking what registries have of an image, and leaving there what lets the next build do so."""

import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, TypeVar

import msgspec

from rayflake.image import cache_format
from rayflake.image.cache import Cache
from rayflake.image.cache_format import BASE, OUTLINE, Listing
from rayflake.image.parts import RECORDS, Base, Files, Origin, Part
from rayflake.image.recognition import Known, Recognition
from rayflake.image.trust import Source
from rayflake.registry.faults import LostBlobs, RegistryError, in_parallel
from rayflake.registry.reference import Reference
from rayflake.registry.repository import Repository

if TYPE_CHECKING:
    from rayflake.registry.cosign import Key

_Taken = TypeVar("_Taken")
_MOST_EARLIER = 4


def _warn(error: Exception, consequence: str) -> None:
    print(f"warning: {consequence}: {error}", file=sys.stderr)


class Reuse:
    """`destinations` are the repositories that the image goes to, and `sources` those that parts may come from."""

    def __init__(
        self, destinations: Sequence[Reference], sources: Sequence[Source], signer: "Key | None" = None
    ) -> None:
        pushed = {each.name for each in destinations}
        named = [*destinations, *(each.repository for each in sources)]
        self._caches = {each.name: Cache(Repository(each, to_push=each.name in pushed)) for each in named}
        self._destinations = [self._caches[name] for name in dict.fromkeys(each.name for each in destinations)]
        self._sources, self._signer = list(sources), signer
        self._lost: set[str] = set()
        self._passed_over: dict[str, str] = {}

    @property
    def destinations(self) -> list[Repository]:
        return [each.repository for each in self._destinations]

    def repository(self, reference: Reference) -> Repository:
        return self._caches[reference.name].repository

    def do_without(self, digests: Collection[str]) -> bool:
        """Returns whether that changes anything."""
        is_news = not self._lost.issuperset(digests)
        self._lost.update(digests)
        for each in self._caches.values():
            each.repository.forget_blobs()
        return is_news

    def _offers(self, source: Source, key: str, name: str) -> Iterator[tuple[Listing, Files]]:
        found, tried = self._caches[source.repository.name], set(self._lost)
        for listing in found.listings_for(key):
            if source.signers is not None and not found.is_signed(listing, source.signers):
                self._passed_over[key] = source.repository.name
            elif listing.entries[key] not in tried:
                tried.add(listing.entries[key])
                if files := found.read(listing, key, name):
                    yield listing, files

    def _find(self, key: str, name: str, take: Callable[[Cache, Listing, Files], _Taken | None]) -> _Taken | None:
        """What `take` makes of the first entry that serves. A source that fails is not asked again."""
        for source in list(self._sources):
            try:
                for listing, files in self._offers(source, key, name):
                    if taken := take(self._caches[source.repository.name], listing, files):
                        return taken
            except RegistryError as error:
                # Of the threads that meet the failure, one gets this far.
                with suppress(ValueError):
                    self._sources.remove(source)
                    _warn(error, f"no more layers are reused from {source.repository.name}")
        return None

    def _has_blobs(self, repository: Repository, blobs: Mapping[str, int]) -> bool:
        return self._lost.isdisjoint(blobs) and all(in_parallel(lambda each: repository.has_blob(*each), blobs.items()))

    def entry(self, key: str, name: str, take: Callable[[Files], _Taken | None]) -> _Taken | None:
        return self._find(key, name, lambda _, __, files: take(files))

    def outline(self, recognition: Recognition) -> Known | None:
        return self.entry(recognition.key, OUTLINE, lambda files: recognition.in_document(files.get(OUTLINE, b"")))

    def base(self, key: str) -> Base | None:
        """If one repository has all of it. Only the parts' records are read; their other files when they are needed."""

        def take(found: Cache, listing: Listing, files: Files) -> Base | None:
            listed = cache_format.parts_in(files.get(BASE, b""))
            if not listed or any(listing.entries.get(each.key) in (None, *self._lost) for each in listed):
                return None
            parts = [Part(e.name, e.key, e.records, None, _origin(found, listing, e.key, e.name)) for e in listed]
            blobs = {digest: size for part in parts for digest, size in part.blobs.items()}
            return Base(key, parts) if self._has_blobs(found.repository, blobs) else None

        return self._find(key, BASE, take)

    def _part(self, key: str, name: str) -> Part | None:
        def take(found: Cache, listing: Listing, files: Files) -> Part | None:
            origin = Origin(found.repository, listing.entries[key], lambda: files)
            part = Part(name, key, {each: files[each] for each in RECORDS if each in files}, None, origin)
            return part if self._has_blobs(found.repository, part.blobs) else None

        return self._find(key, name, take)

    def earlier(self, name: str) -> Iterator[Part]:
        """A few layers of that name, of the builds that share another layer with this one."""
        keys = (key for source in list(self._sources) for key in self._caches[source.repository.name].keys_met(name))
        return filter(None, (self._part(key, name) for key in list(keys)[-_MOST_EARLIER:][::-1]))

    def parts(self, names: Mapping[str, str]) -> list[Part]:
        """Those that some repository has, of the parts with these keys and names."""
        taken: dict[str, Part] = {}
        # The second round asks for nothing new, and finds what the first round's manifests have for other keys.
        for _ in range(2):
            wanted = [key for key in names if key not in taken]
            found = in_parallel(lambda key: self._part(key, names[key]), wanted)
            taken |= {part.key: part for part in found if part}
        for name in sorted({name for key, name in self._passed_over.items() if key in names and key not in taken}):
            print(
                f"warning: {name} has layers that none of your keys has signed, so they are not taken from there. "
                "A build signs what it pushes with `--sign-layers KEY`.",
                file=sys.stderr,
            )
        return list(taken.values())

    def publish(self, base: Base, known: Known | None, others: Mapping[str, bytes], *, verify: bool) -> None:
        """Leaves the base's entries and the `others`. With `verify`, none that differs may stay before ours."""
        small = {base.key: cache_format.pack_entry(base.key, BASE, {BASE: cache_format.list_of(base.parts)})}
        small |= others
        if known:
            small[known.key] = cache_format.pack_entry(known.key, OUTLINE, {OUTLINE: msgspec.json.encode(known)})

        @cache
        def entries() -> dict[str, bytes]:
            packed = in_parallel(lambda part: cache_format.pack_entry(part.key, part.name, part.files()), base.parts)
            return {part.key: entry for part, entry in zip(base.parts, packed, strict=True)} | small

        names = {part.key: part.name for part in base.parts}
        for destination in self._destinations:
            try:
                if verify or self._lost or not destination.has_all(small, self._signer):
                    destination.leave(entries(), small.keys(), names, self._signer, verify=verify)
            except (RegistryError, LostBlobs) as error:
                _warn(error, "the image is there, but the next build may not reuse its layers")


def _origin(found: Cache, listing: Listing, key: str, name: str) -> Origin:
    entry = listing.entries[key]

    @cache
    def read() -> Files:
        try:
            if files := found.read(listing, key, name):
                return files
        except RegistryError as error:
            raise LostBlobs([entry], str(error)) from None
        raise LostBlobs([entry], f"{found.repository.name} has lost the entry of {name}")

    return Origin(found.repository, entry, read)
