"""One repository's entries: finding a key's by its tag, and leaving new ones."""

import sys
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from rayflake.image import cache_format
from rayflake.image.cache_format import Listing
from rayflake.image.parts import Files
from rayflake.registry.faults import RegistryError, in_parallel
from rayflake.registry.repository import Repository
from rayflake_core.layers.layout import MANIFEST, digest_of_bytes

if TYPE_CHECKING:
    from rayflake.registry.cosign import Key, PublicKey


class Cache:
    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self._by_tag: dict[str, Listing | None] = {}
        self._by_digest: dict[str, Listing] = {}
        self._verdicts: dict[tuple[bytes, str | None, tuple[int, ...]], bool] = {}
        self._verifying = threading.Lock()
        # Entries that a listing names, and that could not be used.
        self._unsound: set[str] = set()

    def _listing(self, tag: str) -> Listing | None:
        if tag not in self._by_tag:
            self._by_tag[tag] = self._look_up(tag)
        return self._by_tag[tag]

    def _look_up(self, tag: str) -> Listing | None:
        # Most tags lead to one manifest, and Docker Hub counts each GET of it as a pull.
        if self._by_tag and (digest := self.repository.digest_of(tag)) in (None, *self._by_digest):
            return self._by_digest.get(digest or "")
        if (manifest := self.repository.manifest(tag)) is None:
            return None
        return self._by_digest.setdefault(digest_of_bytes(manifest), cache_format.listing_in(manifest))

    def listings_for(self, key: str) -> Iterator[Listing]:
        """Those that its own tags name, and then any other that was met and has it: its own may have been deleted."""
        for tag in cache_format.tags_for(key):
            if (listing := self._listing(tag)) is None:
                break
            if key in listing.entries:
                yield listing
        yield from (each for each in list(self._by_digest.values()) if key in each.entries)

    def keys_met(self, name: str) -> list[str]:
        """Those of the layers of that name, in the manifests that other keys have led to."""
        return list(dict.fromkeys(each.keys[name] for each in list(self._by_digest.values()) if name in each.keys))

    def is_signed(self, listing: Listing, signers: Sequence["PublicKey"]) -> bool:
        """cosign runs once for a manifest, however many tags lead to it."""
        question = listing.statement, listing.signature, tuple(map(id, signers))
        with self._verifying:
            if question not in self._verdicts:
                self._verdicts[question] = listing.is_signed_by(signers)
            return self._verdicts[question]

    def read(self, listing: Listing, key: str, name: str) -> Files | None:
        if (digest := listing.entries[key]) in self._unsound:
            return None
        content = listing.inline.get(digest) or self.repository.blob(digest, cache_format.LARGEST_ENTRY)
        if not (files := content and cache_format.unpack_entry(content, key, name)):
            self._unsound.add(digest)
        return files or None

    def _tag_to_write(self, key: str, entry: str, signer: "Key | None", *, verify: bool = False) -> list[str]:
        """The tags to try in turn. None is left where the key has this entry already."""
        candidates: list[str] = []
        for tag in cache_format.tags_for(key):
            if (listing := self._listing(tag)) is None:
                return [*candidates, tag]
            if listing.entries.get(key) != entry:
                candidates.append(tag)
            elif signer is None or self.is_signed(listing, [signer.public]):
                return candidates if verify else []
        return candidates

    def has_all(self, entries: Mapping[str, bytes], signer: "Key | None") -> bool:
        digests = cache_format.listing_of(entries).entries
        return not self._unsound and not any(self._tag_to_write(key, digests[key], signer) for key in entries)

    def leave(
        self,
        entries: Mapping[str, bytes],
        inline: Collection[str],
        names: Mapping[str, str],
        signer: "Key | None",
        *,
        verify: bool,
    ) -> None:
        """An entry that differs is replaced, where the registry lets its tag move."""
        digests = cache_format.listing_of(entries).entries
        in_parallel(self.repository.upload, [cache_format.CONFIG, *entries.values()])
        tags = in_parallel(lambda key: self._tag_to_write(key, digests[key], signer, verify=verify), entries)
        if not any(tags):
            return
        manifest = cache_format.manifest_of(entries, signer, inline, names)

        def put(candidates: list[str]) -> None:
            for tag in candidates:
                try:
                    return self.repository.put_manifest(tag, manifest, MANIFEST)
                except RegistryError as error:
                    if not error.is_refusal or self.repository.manifest(tag) is None:
                        raise
                    if verify and self._by_tag[tag] is not None:
                        stuck.append(tag)
            return None

        stuck: list[str] = []
        first, *others = filter(None, tags)
        # Alone, since registries disagree on what one new manifest may be when it comes several times at once.
        put(first)
        in_parallel(put, others)
        if stuck:
            print(
                f"warning: in {self.repository.name}, the tag {', '.join(sorted(stuck))} has another entry than this "
                "build's, and cannot move. Delete it, or later builds may take that one.",
                file=sys.stderr,
            )
