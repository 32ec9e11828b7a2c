"""Servers that are not Ray's dashboard, and tokens that it doesn't take. A stand-in on loopback gives the answers."""

import base64
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from rayflake.cli import main
from rayflake.jobs.kuberay import kubectl
from support.projects import small_project

ENDED = {"status": "SUCCEEDED", "entrypoint": "true"}
RUNNING = ENDED | {"status": "RUNNING"}
# A stand-in, whose login is refused once the file `expired` exists. Its port-forward never ends by itself.
KUBECTL = """#!{python}
import json, pathlib, sys, time
here, words = pathlib.Path(__file__).parent, " ".join(sys.argv)
with (here / "calls").open("a") as calls:
    print(words, file=calls)
if (here / "expired").exists():
    sys.exit("error: You must be logged in to the server (Unauthorized)")
if "port-forward" in words:
    print("Welcome to 127.0.0.1:1\\nForwarding from 127.0.0.1:{port} -> 8265", flush=True)
    time.sleep(600)
head = {{"template": {{"spec": {{"containers": [{{}}]}}}}}}
print(json.dumps({{
    "metadata": {{}}, "contexts": [], "items": [{{"metadata": {{"name": "head"}}}}],
    "data": {{"auth_token": "{secret}"}}, "spec": {{"authOptions": {{"mode": "token"}}, "headGroupSpec": head}},
}}))
"""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if answer := self.server.answer(self.headers.get("Authorization", "").removeprefix("Bearer ")):
            self.send_response(answer[0])
            self.send_header("Location", "/login")
            self.end_headers()
            self.wfile.write(json.dumps(answer[1]).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        server.flag = f"--address=http://127.0.0.1:{server.server_port}"
        secret = base64.b64encode(b"secrets").decode()
        (tmp_path / "kubectl").write_text(KUBECTL.format(python=sys.executable, port=server.server_port, secret=secret))
        (tmp_path / "kubectl").chmod(0o755)
        monkeypatch.chdir(small_project(tmp_path / "project"))
        for name in ("PATH", "HOME", "XDG_STATE_HOME"):
            monkeypatch.setenv(name, str(tmp_path))
        for name in ("RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"):
            monkeypatch.delenv(name, raising=False)
        yield server
        server.shutdown()


def taking(*tokens):
    return lambda token: (200, ENDED) if token in tokens else (403 if token else 401, "")


@pytest.mark.parametrize("answer", [{}, [], None, {"status": "ok"}, {"data": {"result": 1}, "status": ["RUNNING"]}])
@pytest.mark.parametrize("command", ["status job", "stop job", "logs job", "logs -f job", "submit"])
def test_other_json_is_not_taken_for_rays(server, capsys, command, answer):
    server.answer = lambda token: (200, answer)
    assert main([*command.split(), server.flag, *(["--", "true"] if command == "submit" else [])]) == 1
    assert "is not Ray's dashboard" in capsys.readouterr().err


@pytest.mark.parametrize("token", ["s3cret\nmore", "s3cret…", "s3cret\udcff", "Bearer s3cret"])
def test_a_damaged_token_is_named_and_not_shown(server, capsys, monkeypatch, token):
    server.answer = taking("s3cret")
    monkeypatch.setenv("RAY_AUTH_TOKEN", token)
    assert main(["status", "job", server.flag]) == 1
    error = capsys.readouterr().err
    assert ("RAY_AUTH_TOKEN holds no valid token" in error, "s3cret" in error) == (True, False)


def test_a_tokens_file_is_read_as_an_editor_saves_it(server, capsys, monkeypatch, tmp_path):
    server.answer = taking("s3cret")
    monkeypatch.setenv("RAY_AUTH_TOKEN_PATH", str(tmp_path / "token"))
    assert main(["status", "job", server.flag]) == 1
    assert f"the token in {tmp_path}/token can't be read" in capsys.readouterr().err
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfs3cret\r\n\r\n")
    assert main(["status", "job", server.flag]) == 0


@pytest.mark.parametrize(("given", "reads_secret"), [("users", False), ("another-clusters", True), ("", True)])
def test_the_secret_is_read_only_if_the_users_token_will_not_do(server, monkeypatch, tmp_path, given, reads_secret):
    server.answer = taking("users", "secrets")
    monkeypatch.setenv("RAY_AUTH_TOKEN", given)
    assert main(["status", "job", "--cluster=dev"]) == 0
    assert (" secret " in (tmp_path / "calls").read_text()) == reads_secret


@pytest.mark.parametrize(("status", "words"), [(403, "wants a token"), (302, "a login has expired")])
def test_following_ends_when_the_token_has_expired(server, capsys, status, words):
    answers = iter([(200, RUNNING)] * 2)
    server.answer = lambda token: next(answers, (status, ""))
    assert main(["logs", "-f", "job", server.flag]) == 1
    error = capsys.readouterr().err
    assert words in error
    assert "The job goes on, and `rayflake logs -f job`" in error


def test_following_takes_up_a_token_that_was_renewed(server, monkeypatch, tmp_path):
    (file := tmp_path / "token").write_text("first")
    monkeypatch.setenv("RAY_AUTH_TOKEN_PATH", str(file))
    first = iter([(200, RUNNING)] * 2)

    def answer(token):
        if token == "first":
            file.write_text("second")
            return next(first, (403, ""))
        return taking("second")(token)

    server.answer = answer
    assert main(["logs", "-f", "job", server.flag]) == 0


def test_following_ends_when_the_login_has_expired_behind_a_dead_tunnel(server, capsys, monkeypatch, tmp_path):
    monkeypatch.setattr(kubectl, "_LOGIN_PATIENCE_S", 0)
    answers = iter([(200, RUNNING)] * 2)
    server.answer = lambda token: next(answers, None) or (tmp_path / "expired").touch()
    assert main(["logs", "-f", "job", "--cluster=dev"]) == 1
    assert "Log in again" in capsys.readouterr().err


def test_a_cluster_that_lacks_the_jobs_volume_is_refused(server, capsys, tmp_path):
    with (tmp_path / "project/pyproject.toml").open("a") as file:
        file.write('\n[tool.rayflake.manifest]\nvolume = ["data:/data"]\n')
    assert main(["submit", "--cluster=dev", "--", "true"]) == 1
    assert "a volume on /data" in capsys.readouterr().err


def test_the_advice_after_an_expired_login_names_the_job(server, capsys, monkeypatch, tmp_path):
    monkeypatch.setattr(kubectl, "_LOGIN_PATIENCE_S", 0)
    answers = iter([(200, RUNNING)] * 2)
    server.answer = lambda token: next(answers, None) or (tmp_path / "expired").touch()
    assert main(["logs", "-f", "tune", "--cluster=dev"]) == 1
    assert "The job goes on, and `rayflake logs -f tune`" in capsys.readouterr().err
