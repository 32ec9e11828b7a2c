"""Ray's dashboard on loopback. The token stays here: the browser gets a cookie that opens this port alone."""

import errno
import secrets
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from rayflake.jobs.ray_api.client import RayApi, chunks_of
from rayflake_core.errors import UserError

_USUAL_PORT = 8265
# User-Agent and Sec-Fetch-* tell Ray that a browser asks, which it allows less.
_PASSED_ON = ("user-agent", "sec-fetch-")
_PASSED_BACK = ("content-type", "cache-control", "content-disposition", "location")


class Dashboard(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, api: RayApi, port: int, first_page: str) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.api, self.first_page = api, first_page
        self.key = secrets.token_urlsafe(24)
        self.single_use_keys: set[str] = set()
        # A browser sends a host's cookies to all of its ports.
        self.cookie = f"rayflake-{self.server_port}={secrets.token_urlsafe(24)}"

    def link(self, *, single_use: bool = False) -> str:
        """A browser is started with one of single use, since anyone can read a command line."""
        key = self.key
        if single_use:
            self.single_use_keys.add(key := secrets.token_urlsafe(24))
        return f"http://127.0.0.1:{self.server_port}/?key={key}"

    def handle_error(self, request: object, client_address: object) -> None:
        """A browser drops its connections as it likes."""


def _is_among(given: str, known: set[str]) -> bool:
    return any(secrets.compare_digest(given.encode(), each.encode()) for each in known)


class _Handler(BaseHTTPRequestHandler):
    server: Dashboard

    def log_message(self, format: str, *args: object) -> None:
        pass

    def _let_in(self) -> None:
        self.send_response(HTTPStatus.SEE_OTHER)
        self.send_header("Set-Cookie", f"{self.server.cookie}; HttpOnly; SameSite=Lax; Path=/")
        self.send_header("Location", self.server.first_page)
        self.end_headers()

    def _pass_on(self) -> None:
        headers = {name: value for name, value in self.headers.items() if name.lower().startswith(_PASSED_ON)}
        try:
            reply = self.server.api.page(self.path, headers)
        except UserError as error:
            self.send_error(HTTPStatus.BAD_GATEWAY, explain=str(error))
            return
        self.send_response(reply.status)
        for name in filter(reply.headers.__contains__, _PASSED_BACK):
            self.send_header(name, reply.headers[name])
        self.end_headers()
        try:
            with suppress(UserError):
                for chunk in chunks_of(reply):
                    self.wfile.write(chunk)
        finally:
            reply.close()

    def do_GET(self) -> None:
        server, key = self.server, parse_qs(urlsplit(self.path).query).get("key", [""])[0]
        cookies = (each.strip() for each in self.headers.get("Cookie", "").split(";"))
        if _is_among(key, {server.key, *server.single_use_keys}):
            server.single_use_keys.discard(key)
            self._let_in()
        elif self.path.startswith("/") and any(_is_among(cookie, {server.cookie}) for cookie in cookies):
            self._pass_on()
        else:
            self.send_error(HTTPStatus.FORBIDDEN, explain="Open the link that `rayflake dashboard` printed")


def dashboard_of(api: RayApi, job: str | None, port: int | None) -> Dashboard:
    # So that a token that is refused shows in the terminal.
    api.live_nodes()
    first_page = f"/#/jobs/{api.job(job).job_id or job}" if job else "/"
    try:
        return Dashboard(api, _USUAL_PORT if port is None else port, first_page)
    except (OSError, OverflowError) as error:
        if port is None and getattr(error, "errno", None) == errno.EADDRINUSE:
            return Dashboard(api, 0, first_page)
        raise UserError(f"--port {port} can't be used: {error}. Choose another, or leave it out.") from None
