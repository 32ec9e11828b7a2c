"""Ray's dashboard, over HTTP. The user's machine needs no Ray."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

import urllib3

from rayflake.registry.routes import pool_for
from rayflake.submit.job import Gone, Unreachable
from rayflake_core.errors import UserError, redact

_TIMEOUT = urllib3.Timeout(connect=10, read=120)
# A quiet stream can't be told from a dead one, so it is opened anew after this long.
_STREAM_TIMEOUT = urllib3.Timeout(connect=10, read=300)


def dashboard_url(text: str) -> str:
    url = text.rstrip("/") if "://" in text else f"http://{text.rstrip('/')}"
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.username:
            return url
    raise UserError(
        f"--address {redact(url)} is not valid. Give the address of Ray's dashboard, such as http://127.0.0.1:8265. "
        "A token goes in RAY_AUTH_TOKEN."
    )


def users_token() -> str | None:
    """Where Ray's own client looks."""
    if token := os.environ.get("RAY_AUTH_TOKEN", "").strip():
        return token
    file = Path(os.environ.get("RAY_AUTH_TOKEN_PATH") or Path.home() / ".ray/auth_token")
    return file.read_text().strip() if file.is_file() else None


class RayApi:
    def __init__(self, name: str, url: Callable[[], str], token: Callable[[], str | None]) -> None:
        """`token` is asked only once the server wants one."""
        self.name, self._url, self._find_token = name, url, token
        self._headers: dict[str, str] = {}
        self._pool: urllib3.PoolManager | None = None

    def _request(self, method: str, path: str, body: bytes | None = None, **options: Any) -> urllib3.BaseHTTPResponse:
        url, headers = urlsplit(self._url()), self._headers
        self._pool = self._pool or pool_for(url.scheme, url.netloc, url.netloc, verifies=True)
        try:
            options.setdefault("timeout", _TIMEOUT)
            reply = self._pool.request(
                method, url.geturl() + path, body=body, headers=headers, retries=False, **options
            )
        except urllib3.exceptions.HTTPError as error:
            cause = str(error.__cause__ or error.__context__ or error).rpartition("] ")[2]
            raise Unreachable(f"Ray's dashboard at {self.name} can't be reached: {cause}") from None
        if reply.status == 401 and not headers and (token := self._find_token()):
            self._headers = {"Authorization": f"Bearer {token}"}
            return self._request(method, path, body, **options)
        if reply.status in (401, 403):
            problem = "refuses the token" if headers else "wants a token"
            raise UserError(f"{self.name} {problem}. Set RAY_AUTH_TOKEN to the cluster's.")
        if reply.status >= 300:
            kind = Gone if reply.status == 404 else Unreachable if reply.status >= 500 else UserError
            words = reply.data.decode(errors="replace").strip().rpartition("\n")[2][:500]
            raise kind(f"{self.name} answered {reply.status}: {words}")
        return reply

    def ask(self, path: str, body: object = None, method: str | None = None) -> Any:
        content = None if body is None else json.dumps(body).encode()
        try:
            return json.loads(self._request(method or ("GET" if body is None else "POST"), path, content).data)
        except ValueError:
            raise UserError(f"{self.name} is not Ray's dashboard, which is usually on port 8265.") from None

    def has_package(self, name: str) -> bool:
        """Asking also keeps it there for some minutes."""
        try:
            return self._request("GET", f"/api/packages/gcs/{name}").status == 200
        except Gone:
            return False

    def upload_package(self, name: str, content: bytes) -> None:
        self._request("PUT", f"/api/packages/gcs/{name}", content)

    def live_nodes(self) -> list[str]:
        query = urlencode({"limit": 10_000, "filter_keys": "state", "filter_predicates": "=", "filter_values": "ALIVE"})
        return [node["node_id"] for node in self.ask(f"/api/v0/nodes?{query}")["data"]["result"]["result"]]

    def open_log(self, job: str, node: str, *, follows: bool) -> urllib3.BaseHTTPResponse:
        """From its first byte. One that is followed never ends."""
        query = urlencode({"node_id": node, "filename": f"job-driver-{job}.log", "lines": -1})
        path = f"/api/v0/logs/stream?{query}&interval=0.05" if follows else f"/api/v0/logs/file?{query}"
        return self._request("GET", path, preload_content=False, timeout=_STREAM_TIMEOUT)


def chunks_of(reply: urllib3.BaseHTTPResponse) -> Iterator[bytes]:
    try:
        while chunk := reply.read1(2**16):
            yield chunk
    except urllib3.exceptions.HTTPError as error:
        raise Unreachable(f"the log was cut off: {error}") from None
