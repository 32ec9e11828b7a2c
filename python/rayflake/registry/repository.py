"""A repository of a registry: its manifests and its blobs. Every request is tried again where that may help."""

import hashlib
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from urllib3 import BaseHTTPResponse

from rayflake.documents import BadDocument, decode
from rayflake.registry import transfers
from rayflake.registry.authorization import with_query
from rayflake.registry.connection import LARGEST_DOCUMENT, Connection
from rayflake.registry.faults import RegistryError, with_retries
from rayflake.registry.oci import Manifest
from rayflake.registry.reference import Reference
from rayflake.registry.transfers import Meter, unmetered
from rayflake_core.layers.layout import INDEX, MANIFEST, digest_of_bytes

_DOCKERS = "application/vnd.docker.distribution.manifest"
_ANY_MANIFEST = {"Accept": ", ".join([MANIFEST, INDEX, f"{_DOCKERS}.v2+json", f"{_DOCKERS}.list.v2+json"])}
# A registry's garbage collector may take a blob at any time, so what it has said of one soon expires.
_TRUSTED_SECONDS = 10


class Repository:
    def __init__(self, reference: Reference, *, to_push: bool = False) -> None:
        self.name, self._connection = reference.name, Connection(reference, to_push=to_push)
        self._seen: dict[tuple[str, int], float] = {}
        # The digest of an image that was pushed here, and that may share blobs with the next.
        self.earlier: str | None = None

    def _ask(
        self,
        method: str,
        place: str,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        *,
        accept: Collection[int] = (),
        largest: int = LARGEST_DOCUMENT,
    ) -> tuple[BaseHTTPResponse, bytes]:
        def attempt() -> tuple[BaseHTTPResponse, bytes]:
            with self._connection.ask(method, place, body, headers, accept=accept) as response:
                content = bytearray()
                while len(content) <= largest and (piece := response.read(2**20)):
                    content += piece
                return response, bytes(content)

        return with_retries(attempt)

    def manifest(self, name: str) -> bytes | None:
        """By its tag or its digest. None where there is none."""
        response, content = self._ask("GET", f"manifests/{name}", headers=_ANY_MANIFEST, accept=[404])
        return None if response.status == 404 else content

    def digest_of(self, tag: str) -> str | None:
        """None where there is no such tag, and empty where the registry doesn't say."""
        response, _ = self._ask("HEAD", f"manifests/{tag}", headers=_ANY_MANIFEST, accept=[404])
        return None if response.status == 404 else response.headers.get("Docker-Content-Digest", "")

    def required_manifest(self, name: str) -> bytes:
        content = self._ask("GET", f"manifests/{name}", headers=_ANY_MANIFEST)[1]
        algorithm, is_digest, expected = name.partition(":")
        if is_digest and hashlib.new(algorithm, content).hexdigest() != expected:
            raise RegistryError(f"{self.name} gave another manifest than {name}")
        return content

    def put_manifest(self, name: str, content: bytes, media_type: str) -> None:
        self._ask("PUT", f"manifests/{name}", content, {"Content-Type": media_type})

    def has_blob(self, digest: str, size: int) -> bool:
        if time.monotonic() < self._seen.get((digest, size), 0):
            return True
        response, _ = self._ask("HEAD", f"blobs/{digest}", accept=[404])
        if is_there := response.status != 404 and response.headers.get("Content-Length", str(size)) == str(size):
            self._note(digest, size)
        return is_there

    def _note(self, digest: str, size: int) -> None:
        self._seen[digest, size] = time.monotonic() + _TRUSTED_SECONDS

    def note_blobs_of(self, digest: str) -> None:
        """A registry keeps the blobs of each image that it has, so one request answers for all of them."""
        with suppress(RegistryError, BadDocument):
            if (content := self.manifest(digest)) and digest_of_bytes(content) == digest:
                for layer in decode(content, Manifest).layers:
                    self._note(layer.digest, layer.size)

    def forget_blobs(self) -> None:
        self._seen.clear()

    def blob(self, digest: str, largest: int = LARGEST_DOCUMENT) -> bytes | None:
        """None too for one that is not what its digest says."""
        content = self._ask("GET", f"blobs/{digest}", accept=[404], largest=largest)[1]
        return content if digest == digest_of_bytes(content) else None

    def download(self, digest: str, size: int, file: Path, meter: Meter = unmetered) -> bool:
        return transfers.download(self._connection, digest, size, file, meter)

    def mount(self, digest: str, source: "Repository") -> bool:
        """Has the registry give this repository a blob of another. ECR does so only where it is set to."""
        ours, theirs = self._connection, source._connection
        if theirs.registry != ours.registry:
            return False
        ours.authorization.add_scope(scope := f"repository:{theirs.path}:pull")
        try:
            place = with_query("blobs/uploads/", ("mount", digest), ("from", theirs.path))
            return self._ask("POST", place, b"")[0].status == 201
        except RegistryError as error:
            if not error.is_refusal:
                raise
            ours.authorization.drop_scope(scope)
            return False

    def lacks(self, digest: str, size: int) -> bool:
        """Before an upload. An answer to HEAD has no words, so a refusal is left for the upload to meet."""
        try:
            return not self.has_blob(digest, size)
        except RegistryError as error:
            if not error.is_refusal:
                raise
            return True

    def upload_file(self, digest: str, file: Path, meter: Meter = unmetered) -> None:
        transfers.Upload(self._connection, digest, file, meter).run()
        self._note(digest, file.stat().st_size)

    def upload(self, content: bytes) -> None:
        if self.lacks(digest := digest_of_bytes(content), len(content)):
            transfers.Upload(self._connection, digest, content, unmetered).run()
