"""How a registry holds the entries that say what a key gives. Whatever is not exactly so is passed over.

A build leaves one OCI manifest, whose blobs are entries: a part's files without its blobs, the list of a base's parts,
a backend's result, or a project's outline.
The manifest has a tag for each key that had none, so a key is asked for by its name, and
neither a listing, a moving tag nor the referrers API is needed. It may have a signature of its entries' digests.
"""

import base64
import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import msgspec
import zstandard
from msgspec import Struct

from rayflake.documents import Count, decode
from rayflake.image.parts import Files, Part
from rayflake.registry import oci
from rayflake.registry.reference import is_digest
from rayflake_core.layers.layout import BLOB_RECORDS, MANIFEST, digest_of_bytes

if TYPE_CHECKING:
    from rayflake.registry.cosign import Key, PublicKey

CONFIG = b'{"rayflakeCache":3}'
LARGEST_ENTRY = 2**28
# The names of the two entries that are no parts. Each has one file, of the same name.
BASE, OUTLINE = "base", "outline"

# GitLab's registry refuses any type that is not on its list.
_CONFIG_TYPE, _ENTRY_TYPE = "application/vnd.unknown.config.v1+json", "binary/octet-stream"
_KEY, _NAME = "rayflake.key", "rayflake.name"
_CONTENT, _SIGNATURE = "rayflake.content", "rayflake.signature"
_LARGEST_INLINE = 2**16
# Where tags are immutable, or another key has signed, a key's first tag cannot serve.
_TAGS_FOR_A_KEY = 4
_FILE_NAME = re.compile(r"(\w[\w.-]*/)*\w[\w.-]*", re.ASCII)


@dataclass(frozen=True)
class Listing:
    """What a manifest says."""

    # The digest of each key's entry. An entry has the digest of its layer, so a signature covers that too.
    entries: dict[str, str]
    signature: str | None = None
    # By digest, the entries that the manifest holds itself.
    inline: dict[str, bytes] = field(default_factory=dict)
    # Each layer's key, by its name. It is only a hint: an entry is sealed with both.
    keys: dict[str, str] = field(default_factory=dict)

    @property
    def statement(self) -> bytes:
        return json.dumps(["rayflake-cache", 3, self.entries], sort_keys=True).encode()

    def is_signed_by(self, keys: Iterable["PublicKey"]) -> bool:
        return self.signature is not None and any(key.has_signed(self.statement, self.signature) for key in keys)


class _Entry(Struct):
    seal: str
    files: dict[str, bytes]


class _BlobRecord(Struct):
    digest: str
    size: Count


class ListedPart(Struct):
    name: str
    key: str
    records: dict[str, bytes]


def tags_for(key: str) -> list[str]:
    return [f"rayflake-cache-{key}" + f"-{number + 1}" * bool(number) for number in range(_TAGS_FOR_A_KEY)]


def listing_of(entries: Mapping[str, bytes]) -> Listing:
    return Listing({key: digest_of_bytes(content) for key, content in entries.items()})


def manifest_of(
    entries: Mapping[str, bytes],
    signer: "Key | None" = None,
    inline: Collection[str] = (),
    names: Mapping[str, str] | None = None,
) -> bytes:
    """It repeats the entries of the `inline` keys. So an edit needs no download, nor the right to make one."""

    def describe(content: bytes, media_type: str) -> dict[str, object]:
        return {"mediaType": media_type, "digest": digest_of_bytes(content), "size": len(content)}

    def annotations(key: str, content: bytes) -> dict[str, str]:
        is_inline = key in inline and len(content) <= _LARGEST_INLINE
        named = {_KEY: key} | ({_NAME: names[key]} if names and key in names else {})
        return named | ({_CONTENT: base64.b64encode(content).decode()} if is_inline else {})

    layers = [describe(each, _ENTRY_TYPE) | {"annotations": annotations(key, each)} for key, each in entries.items()]
    manifest = {"schemaVersion": 2, "mediaType": MANIFEST, "config": describe(CONFIG, _CONFIG_TYPE), "layers": layers}
    if signer:
        failure = "the image is pushed, but cosign could not sign its layers' entries. Run the build again."
        manifest["annotations"] = {_SIGNATURE: signer.signature_of(listing_of(entries).statement, failure)}
    return json.dumps(manifest, separators=(",", ":")).encode()


def listing_in(manifest: bytes) -> Listing:
    try:
        content = decode(manifest, oci.Manifest)
        blobs = content.layers if content.config.digest == digest_of_bytes(CONFIG) else []
        noted = [(blob.digest, blob.annotations or {}) for blob in blobs if is_digest(blob.digest)]
        inline = [base64.b64decode(notes[_CONTENT]) for _, notes in noted if _CONTENT in notes]
    except ValueError:
        return Listing({})
    entries = {notes[_KEY]: digest for digest, notes in noted if _KEY in notes}
    keys = {notes[_NAME]: notes[_KEY] for _, notes in noted if _KEY in notes and _NAME in notes}
    return Listing(entries, (content.annotations or {}).get(_SIGNATURE), {digest_of_bytes(e): e for e in inline}, keys)


def _seal(key: str, name: str, files: Files) -> str:
    """Ties the files to their key, so that an entry that was edited or mixed up is not taken for a sound one."""
    return digest_of_bytes(msgspec.msgpack.encode([key, name, sorted(files.items())]))


def pack_entry(key: str, name: str, files: Files) -> bytes:
    """The same bytes on every machine."""
    return zstandard.compress(msgspec.msgpack.encode(_Entry(_seal(key, name, files), dict(sorted(files.items())))))


def _has_sound_records(name: str, files: Files) -> bool:
    fits_name = name.startswith("layer-step") or name.startswith("layer-") == (BLOB_RECORDS["layer"] in files)
    if files.keys() & BLOB_RECORDS or not fits_name:
        return False
    return all(is_digest(decode(files[each], _BlobRecord).digest) for each in files.keys() & BLOB_RECORDS.values())


def unpack_entry(content: bytes, key: str, name: str) -> Files | None:
    """None unless it is a sound entry of that key and name."""
    try:
        if not 0 < zstandard.frame_content_size(content) <= LARGEST_ENTRY:
            return None
        entry = msgspec.msgpack.decode(zstandard.decompress(content), type=_Entry)
        is_sound = entry.seal == _seal(key, name, entry.files) and all(map(_FILE_NAME.fullmatch, entry.files))
        return entry.files if is_sound and entry.files and _has_sound_records(name, entry.files) else None
    except (zstandard.ZstdError, msgspec.DecodeError, ValueError):
        return None


def list_of(parts: Sequence[Part]) -> bytes:
    return msgspec.msgpack.encode(
        [ListedPart(each.name, each.key, dict(sorted(each.records.items()))) for each in parts]
    )


def parts_in(document: bytes) -> list[ListedPart]:
    try:
        parts = msgspec.msgpack.decode(document, type=list[ListedPart])
        return parts if all(_has_sound_records(part.name, part.records) for part in parts) else []
    except (msgspec.DecodeError, ValueError):
        return []
