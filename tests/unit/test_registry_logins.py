"""With two logins for one registry, the stale one costs the good one nothing."""

import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from rayflake.registry.connection import Connection
from rayflake.registry.faults import RegistryError
from rayflake.registry.logins import login_in
from rayflake.registry.reference import parse_reference
from rayflake_core.errors import UserError

GOOD, STALE = (base64.b64encode(login).decode() for login in (b"me:good", b"me:stale"))


class WithoutDownloads(BaseHTTPRequestHandler):
    """A stand-in for a registry whose policy lets its user do all but download a blob."""

    def do_GET(self):
        is_known = self.headers["Authorization"] == f"Basic {GOOD}"
        self.send_response(401 if not is_known else 403 if "/blobs/" in self.path else 200)
        self.send_header("WWW-Authenticate", 'Basic realm="registry"')
        self.send_header("Content-Length", "0")
        self.end_headers()


@pytest.fixture
def registry():
    with HTTPServer(("127.0.0.1", 0), WithoutDownloads) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("logins", [(GOOD, STALE), (STALE, GOOD)])
def test_a_request_that_is_denied_stops_no_other(registry, logins, tmp_path, monkeypatch):
    files = [tmp_path / "podman.json", tmp_path / "docker.json"]
    for file, login in zip(files, logins, strict=True):
        file.write_text(json.dumps({"auths": {registry: {"auth": login}}}))
    monkeypatch.setattr("rayflake.registry.authorization.login_files", lambda: files)
    connection = Connection(parse_reference(f"{registry}/app"), to_push=True)

    def status_of(path):
        try:
            with connection.ask("GET", f"/v2/app/{path}") as response:
                return response.status
        except RegistryError as error:
            return error.status

    assert [status_of(path) for path in ("manifests/a", "blobs/b") * 2] == [200, 403] * 2


@pytest.mark.parametrize("auth", ["me:password", "pässword"])
def test_a_login_that_is_not_in_base64_is_named_and_not_shown(auth, tmp_path):
    (file := tmp_path / "config.json").write_text(json.dumps({"auths": {"registry.test": {"auth": auth}}}))
    with pytest.raises(UserError, match=r"config\.json.*registry\.test.*base64") as raised:
        login_in(file, "registry.test", "app")
    assert "ssword" not in str(raised.value).replace(str(file), "")
