"""Ray's dashboard, over HTTP. The user's machine needs no Ray."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar
from urllib.parse import urlencode, urlsplit

import msgspec
import urllib3

from rayflake.documents import BadDocument, decode
from rayflake.jobs.job import Gone, Unreachable
from rayflake.registry.routes import pool_for
from rayflake_core.errors import UserError

_Answer = TypeVar("_Answer")

_TIMEOUT = urllib3.Timeout(connect=10, read=120)
# A quiet stream can't be told from a dead one, so it is opened anew after this long.
_STREAM_TIMEOUT = urllib3.Timeout(connect=10, read=300)


class TokenRefused(UserError):
    """Waiting will not help."""


class NotFound(Gone):
    """A 404. A proxy whose cluster is away for a moment gives one too."""


class Token(NamedTuple):
    text: str
    # For people.
    source: str


def token_from(source: str, content: bytes) -> Token:
    text = content.decode("utf-8-sig", errors="replace").strip()
    if not re.fullmatch(r"[!-~]+", text):
        raise UserError(f"{source} holds no valid token. A token is one line of ASCII with no spaces: copy it again.")
    return Token(text, source)


def users_tokens(clusters_own: Iterable[Token] = ()) -> Iterator[Token]:
    """From where Ray's own client looks. Each is read only once those before it are refused."""

    def read(file: Path) -> Token:
        try:
            return token_from(str(file), file.read_bytes())
        except OSError as error:
            raise UserError(f"the token in {file} can't be read: {error.strerror}. Set RAY_AUTH_TOKEN.") from None

    text, path = os.environb.get(b"RAY_AUTH_TOKEN", b"").strip(), os.environ.get("RAY_AUTH_TOKEN_PATH")
    if text:
        yield token_from("RAY_AUTH_TOKEN", text)
    elif path:
        yield read(Path(path).expanduser())
    yield from clusters_own
    # Ray writes this one by itself, for a cluster on the user's own machine.
    if (usual := Path.home() / ".ray/auth_token").is_file() and not (text or path):
        yield read(usual)


class JobInfo(msgspec.Struct):
    status: Literal["PENDING", "RUNNING", "STOPPED", "SUCCEEDED", "FAILED"]
    entrypoint: str
    message: str | None = None
    metadata: dict[str, str] | None = None
    job_id: str | None = None
    driver_node_id: str | None = None
    driver_exit_code: int | None = None
    submission_id: str | None = None
    # In milliseconds.
    start_time: int | None = None
    end_time: int | None = None
    runtime_env: dict[str, Any] | None = None


class _Submitted(msgspec.Struct):
    submission_id: str


class _Stopped(msgspec.Struct):
    stopped: bool


class _Log(msgspec.Struct):
    logs: str


class Node(msgspec.Struct):
    node_id: str
    node_ip: str = ""
    is_head_node: bool = False
    resources_total: dict[str, float] = {}


class _Listing(msgspec.Struct):
    result: list[dict[str, Any]]


class _Data(msgspec.Struct):
    result: _Listing


class _StateAnswer(msgspec.Struct):
    data: _Data


class RayApi:
    def __init__(
        self,
        name: str,
        url: Callable[[], str],
        tokens: Callable[[], Iterable[Token]],
        on_loss: Callable[[], None] = lambda: None,
        *,
        uses_proxy: bool = True,
    ) -> None:
        """`tokens` is asked only once the server wants one, and again when it no longer takes that one."""
        self.name, self._url, self._tokens, self._on_loss = name, url, tokens, on_loss
        self._token: Token | None = None
        self._pool = None if uses_proxy else urllib3.PoolManager()

    def _send(
        self, token: Token | None, method: str, path: str, body: bytes | None, **options: Any
    ) -> urllib3.BaseHTTPResponse:
        url, headers = urlsplit(self._url()), {"Authorization": f"Bearer {token.text}"} if token else {}
        headers |= options.pop("more_headers", {})
        self._pool = self._pool or pool_for(url.scheme, url.netloc, url.netloc, verifies=True)
        try:
            options.setdefault("timeout", _TIMEOUT)
            return self._pool.request(method, url.geturl() + path, body=body, headers=headers, retries=False, **options)
        except urllib3.exceptions.HTTPError as error:
            self._on_loss()
            cause = str(error.__cause__ or error.__context__ or error).rpartition("] ")[2]
            raise Unreachable(f"Ray's dashboard at {self.name} can't be reached: {cause}") from None

    def _send_with_token(self, method: str, path: str, body: bytes | None, **options: Any) -> urllib3.BaseHTTPResponse:
        if (reply := self._send(self._token, method, path, body, **options)).status not in (401, 403):
            return reply
        refused = []
        for token in self._tokens():
            if (reply := self._send(token, method, path, body, **options)).status not in (401, 403):
                self._token = token
                return reply
            refused.append(token.source)
        problem = f"refuses the token of {' and of '.join(refused)}" if refused else "wants a token"
        raise TokenRefused(f"{self.name} {problem}. Set RAY_AUTH_TOKEN to the cluster's current one.")

    def _request(self, method: str, path: str, body: bytes | None = None, **options: Any) -> urllib3.BaseHTTPResponse:
        reply = self._send_with_token(method, path, body, **options)
        if reply.get_redirect_location():
            raise TokenRefused(
                f"{self.name} sends rayflake to another address, as a proxy does when a login has expired. "
                "Give the address of the dashboard itself, as through `kubectl port-forward` or `ssh -L`."
            )
        if reply.status >= 300:
            kind = NotFound if reply.status == 404 else Unreachable if reply.status >= 500 else UserError
            words = reply.data.decode(errors="replace").strip().rpartition("\n")[2][:500]
            raise kind(f"{self.name} answered {reply.status}: {words}")
        return reply

    def _not_rays(self) -> UserError:
        return UserError(f"{self.name} is not Ray's dashboard, which is usually on port 8265.")

    def _ask(self, kind: type[_Answer], path: str, body: object = None) -> _Answer:
        reply = self._request("GET", path) if body is None else self._request("POST", path, json.dumps(body).encode())
        try:
            return decode(reply.data, kind)
        except BadDocument:
            raise self._not_rays() from None

    def submit(self, job: dict[str, Any]) -> None:
        self._ask(_Submitted, "/api/jobs/", job)

    def job(self, name: str) -> JobInfo:
        return self._ask(JobInfo, f"/api/jobs/{name}")

    def jobs(self) -> list[JobInfo]:
        return self._ask(list[JobInfo], "/api/jobs/")

    def stop(self, name: str) -> None:
        self._ask(_Stopped, f"/api/jobs/{name}/stop", {})

    def take_log(self, name: str) -> str:
        """Of a job that has ended. Ray then forgets the job."""
        log = self._ask(_Log, f"/api/jobs/{name}/logs").logs
        self.forget(name)
        return log

    def forget(self, name: str) -> None:
        self._request("DELETE", f"/api/jobs/{name}")

    def has_package(self, name: str) -> bool:
        """Asking also keeps it there for some minutes."""
        try:
            return self._request("GET", f"/api/packages/gcs/{name}").status == 200
        except Gone:
            return False

    def upload_package(self, name: str, content: bytes) -> None:
        self._request("PUT", f"/api/packages/gcs/{name}", content)

    def listing(
        self, kind: type[_Answer], what: str, *filters: tuple[str, str, str], most: int = 10_000
    ) -> list[_Answer]:
        """From Ray's state API. A filter is a key, `=` or `!=`, and a value."""
        names = "filter_keys", "filter_predicates", "filter_values"
        query = [("limit", most), ("detail", 1), *(pair for each in filters for pair in zip(names, each, strict=True))]
        try:
            rows = self._ask(_StateAnswer, f"/api/v0/{what}?{urlencode(query)}").data.result.result
            return [msgspec.convert(row, kind) for row in rows]
        except (Gone, msgspec.ValidationError):
            raise self._not_rays() from None

    def nodes(self) -> list[Node]:
        return self.listing(Node, "nodes", ("state", "=", "ALIVE"))

    def live_nodes(self) -> list[str]:
        return [node.node_id for node in self.nodes()]

    def page(self, path: str, headers: dict[str, str]) -> urllib3.BaseHTTPResponse:
        """Whatever the dashboard answers, unread."""
        options = {"more_headers": headers, "preload_content": False, "timeout": _STREAM_TIMEOUT}
        return self._send_with_token("GET", path, None, **options)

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
