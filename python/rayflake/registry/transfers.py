"""Moving one blob. After a lost connection it goes on from where it was, as far as the registry allows."""

import hashlib
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from urllib3 import BaseHTTPResponse

from rayflake.registry.authorization import with_query
from rayflake.registry.connection import Connection
from rayflake.registry.faults import FEW_TRIES, RegistryError, stop_if_interrupted, with_retries

# It is told how many of a blob's bytes have moved.
Meter = Callable[[int], None]

_PIECE = 2**20
# A registry may copy a blob into place before it answers.
_SLOWEST_COPY = 5e6
_BYTES = {"Content-Type": "application/octet-stream"}


def unmetered(_: int) -> None:
    pass


class Upload:
    """The bytes go in one request, as Docker sends them. Registries disagree on chunks, and some take none."""

    def __init__(self, connection: Connection, digest: str, content: Path | bytes, meter: Meter) -> None:
        self._connection, self._digest, self._content, self._meter = connection, digest, content, meter
        self._size = len(content) if isinstance(content, bytes) else content.stat().st_size
        self._place = ""

    def run(self) -> None:
        with_retries(self._try)
        self._meter(self._size)

    def _follow(self, response: BaseHTTPResponse) -> None:
        self._place = response.headers.get("Location", self._place)

    def _pieces(self, file: Path, start: int) -> Iterator[bytes]:
        with file.open("rb") as stream:
            stream.seek(start)
            while piece := stream.read(_PIECE):
                stop_if_interrupted()
                yield piece
                self._meter(stream.tell())

    def _send(self, start: int) -> None:
        whole = self._content if isinstance(self._content, bytes) else b""
        if isinstance(self._content, Path) and self._size <= _PIECE:
            whole = self._content.read_bytes()
        elif isinstance(self._content, Path) and start < self._size:
            headers = _BYTES | {"Content-Length": str(self._size - start)}
            headers |= {"Content-Range": f"{start}-{self._size - 1}"} if start else {}
            body, seconds = partial(self._pieces, self._content, start), self._size / _SLOWEST_COPY
            with self._connection.ask("PATCH", self._place, body, headers, more_seconds=seconds) as response:
                self._follow(response)
        place = with_query(self._place, ("digest", self._digest))
        with self._connection.ask("PUT", place, whole, _BYTES, more_seconds=self._size / _SLOWEST_COPY):
            pass

    def _resume(self) -> None:
        with self._connection.ask("GET", self._place) as response:
            self._follow(response)
            found = re.fullmatch(r"(?:bytes=)?0-([1-9][0-9]*)", response.headers.get("Range", ""))
        # "0-0" is said of no byte too.
        self._send(int(found[1]) + 1 if found else 0)

    def _try(self) -> None:
        if self._place and isinstance(self._content, Path) and self._size > _PIECE:
            try:
                return self._resume()
            except RegistryError as error:
                # One that the registry has answered with an error may be broken for good.
                if error.status in (None, 429):
                    raise
        with self._connection.ask("POST", "blobs/uploads/", b"") as response:
            self._follow(response)
        return self._send(0)


def download(connection: Connection, digest: str, size: int, file: Path, meter: Meter = unmetered) -> bool:
    """False if the registry lacks it, or has other bytes under its digest."""
    algorithm, _, expected = digest.partition(":")
    found = hashlib.new(algorithm)

    def attempt() -> None:
        nonlocal found
        headers = {"Range": f"bytes={output.tell()}-"} if output.tell() else {}
        with connection.ask("GET", f"blobs/{digest}", headers=headers, accept=[404, 416]) as response:
            if response.status >= 400:
                return
            if response.status != 206:
                found = hashlib.new(algorithm)
                output.truncate(output.seek(0))
            while output.tell() <= size and (piece := response.read(_PIECE)):
                stop_if_interrupted()
                found.update(piece)
                output.write(piece)
                meter(output.tell())
        if output.tell() < size and "Content-Length" not in response.headers:
            raise RegistryError(f"GET of the blob {digest} was cut off", tries=FEW_TRIES)

    with file.open("wb") as output:
        with_retries(attempt)
    return found.hexdigest() == expected
