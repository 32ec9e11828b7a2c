"""How a registry holds the entries that say which layer a key gives. Whatever is not exactly so is passed over.

A build leaves one OCI manifest, tagged `rayflake-cache-TIME-KEYS`, so that neither a moving tag nor the referrers API
is needed. Each of its blobs is the entry of one part: that part's files, without the layer itself or its SOCI index.
The manifest may have a signature of its entries' digests as an annotation, which needs no further tag either.
"""

import gzip
import hashlib
import json
import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct

from rayflake.documents import BadDocument, Count, decode
from rayflake.registry import oci
from rayflake.registry.cosign import Key, PublicKey
from rayflake.registry.reference import is_digest
from rayflake_core.trees import files_under

MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"
CONFIG = b'{"rayflakeCache":1}'
LARGEST_ENTRY = 2**28
# The files of a part that the image has as blobs, and the records of their digests.
BLOB_RECORDS = {"layer": "layer.json", "ztoc": "lazy.json"}

_KEY, _SIGNATURE = "rayflake.key", "rayflake.signature"
_TAG = re.compile(r"rayflake-cache-\d{17}-[0-9a-f]{16}")
_FILE_NAME = re.compile(r"(\w[\w.-]*/)*\w[\w.-]*", re.ASCII)


@dataclass(frozen=True)
class Listing:
    """What a manifest says."""

    # The digest of each key's entry. An entry has the digest of its layer, so a signature covers that too.
    entries: dict[str, str]
    signature: str | None = None

    @property
    def statement(self) -> bytes:
        return json.dumps(["rayflake-cache", 1, self.entries], sort_keys=True).encode()

    def is_signed_by(self, keys: Iterable[PublicKey]) -> bool:
        return self.signature is not None and any(key.has_signed(self.statement, self.signature) for key in keys)


class _Entry(Struct):
    seal: str
    files: dict[str, str]


class _BlobRecord(Struct):
    digest: str
    size: Count


def _digest(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def _ending(keys: Iterable[str]) -> str:
    return hashlib.sha256(" ".join(sorted(keys)).encode()).hexdigest()[:16]


def new_tag(keys: Sequence[str]) -> str:
    return f"rayflake-cache-{datetime.now(UTC).strftime('%Y%m%d%H%M%S%f')[:17]}-{_ending(keys)}"


def is_for(tag: str, keys: Sequence[str]) -> bool:
    return tag.endswith(_ending(keys))


def best_first(tags: Iterable[str], keys: Sequence[str]) -> list[str]:
    """The cache's tags: those for exactly these keys, and then the newest."""
    ending = _ending(keys)
    return sorted(filter(_TAG.fullmatch, tags), key=lambda tag: (tag.endswith(ending), tag), reverse=True)


def listing_of(entries: Mapping[str, bytes]) -> Listing:
    return Listing({key: _digest(content) for key, content in entries.items()})


def manifest_of(entries: Mapping[str, bytes], signer: Key | None = None) -> bytes:
    def describe(content: bytes, media_type: str) -> dict[str, object]:
        return {"mediaType": media_type, "digest": _digest(content), "size": len(content)}

    manifest = {
        "schemaVersion": 2,
        "mediaType": MANIFEST_TYPE,
        "config": describe(CONFIG, "application/vnd.rayflake.cache.config.v1+json"),
        "layers": [
            describe(content, "application/vnd.rayflake.cache.entry.v1+gzip") | {"annotations": {_KEY: key}}
            for key, content in entries.items()
        ],
    }
    if signer:
        failure = "the image is pushed, but cosign could not sign its layers' entries. Run the build again."
        manifest["annotations"] = {_SIGNATURE: signer.signature_of(listing_of(entries).statement, failure)}
    return json.dumps(manifest, separators=(",", ":")).encode()


def listing_in(manifest: bytes | None) -> Listing:
    try:
        content = decode(manifest or b"", oci.Manifest)
    except BadDocument:
        return Listing({})
    blobs = content.layers if content.config.digest == _digest(CONFIG) else []
    entries = {
        key: blob.digest for blob in blobs if (key := (blob.annotations or {}).get(_KEY)) and is_digest(blob.digest)
    }
    return Listing(entries, (content.annotations or {}).get(_SIGNATURE))


def _seal(key: str, name: str, files: Mapping[str, str]) -> str:
    """Ties the files to their key, so that an entry that was edited or mixed up is not taken for a sound one."""
    return _digest(json.dumps([key, name, files], sort_keys=True).encode())


def blobs_of(part: Path) -> list[Path]:
    return [part / blob for blob, record in BLOB_RECORDS.items() if (part / record).exists()]


def pack_entry(key: str, name: str, part: Path) -> bytes:
    blobs = blobs_of(part)
    paths = (file for file in files_under(part) if file not in blobs)
    files = {str(file.relative_to(part)): file.read_bytes().decode() for file in paths}
    return gzip.compress(json.dumps({"seal": _seal(key, name, files), "files": files}).encode(), 6, mtime=0)


def unpack_entry(content: bytes, key: str, name: str, folder: Path) -> bool:
    """False unless it is a sound entry for that part."""
    try:
        entry = decode(zlib.decompressobj(wbits=31).decompress(content, LARGEST_ENTRY), _Entry)
        files = entry.files
        if entry.seal != _seal(key, name, files) or not all(map(_FILE_NAME.fullmatch, files)):
            return False
        if files.keys() & BLOB_RECORDS or name.startswith("layer-") != (BLOB_RECORDS["layer"] in files):
            return False
        for record in files.keys() & BLOB_RECORDS.values():
            if not is_digest(decode(files[record].encode(), _BlobRecord).digest):
                return False
    except (zlib.error, BadDocument):
        return False
    for file, text in files.items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_bytes(text.encode())
    return bool(files)
