"""The downloader against servers on loopback."""

import base64
import hashlib
import os
import time
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from rayflake_builders.fetch.download import download
from rayflake_core.errors import BuildError
from support.certificates import self_signed
from support.registry import free_port
from support.web import in_thread

FILE, CONTENT = "demo-1-py3-none-any.whl", b"the locked file"
SHA256, OTHER = (hashlib.sha256(each).hexdigest() for each in (CONTENT, b"another"))
BUNDLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "PIP_CERT")


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """Also shuts out the machine's own settings."""
    for name in [name for name in os.environ if name.startswith("PIP_") or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    for name in BUNDLES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", "file:///no/index")
    pauses = []
    monkeypatch.setattr(time, "sleep", pauses.append)
    return pauses


@pytest.fixture
def serve():
    """`pages` maps a path to a body or a status, or to a list of those to give in turn. Requests go to `log`."""

    def start(pages, certificate=None, log=None):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                if log is not None:
                    log.append((self.path, self.headers["Authorization"]))
                answer = pages.get(self.path, 404)
                answer = answer.pop(0) if isinstance(answer, list) else answer
                self.send_response(answer if isinstance(answer, int) else 200)
                self.end_headers()
                self.wfile.write(b"" if isinstance(answer, int) else answer)

        return servers.enter_context(in_thread(ThreadingHTTPServer(("127.0.0.1", 0), Handler), certificate))

    with ExitStack() as servers:
        yield start


@pytest.fixture
def fetch(tmp_path, monkeypatch):
    def run(*indexes, **artifact):
        if indexes:
            monkeypatch.setenv("PIP_INDEX_URL", indexes[0])
            monkeypatch.setenv("PIP_EXTRA_INDEX_URL", " ".join(indexes[1:]))
        kind = "url" if "url" in artifact else "index"
        download({"kind": kind, "project": "demo", "file": FILE, "sha256": SHA256} | artifact, tmp_path / "out")
        return (tmp_path / "out").read_bytes()

    return run


def page(*links):
    return "".join(f'<a href="{link}">{FILE}</a>' for link in links).encode()


def index(content=CONTENT, fragment=""):
    return {"/demo/": page(f"/{FILE}{fragment}"), f"/{FILE}": content}


@pytest.mark.parametrize("variable", BUNDLES)
def test_a_ca_of_the_users_is_trusted(serve, fetch, tmp_path, monkeypatch, variable):
    certificate = self_signed(tmp_path)
    address = serve(index(), certificate)
    with pytest.raises(BuildError, match="certificate") as refusal:
        fetch(address)
    assert "[/" not in str(refusal.value)
    monkeypatch.setenv(variable, str(certificate))
    assert fetch(address) == CONTENT
    monkeypatch.setenv(variable, str(tmp_path / "gone.pem"))
    with pytest.raises(BuildError, match=r"gone\.pem, which does not exist"):
        fetch(address)


def test_an_indexs_own_ca_comes_first(serve, fetch, tmp_path, monkeypatch):
    certificate = self_signed(tmp_path)
    address = serve(index(), certificate)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "gone.pem"))
    assert fetch(index=address, access={"url": address, "verify": str(certificate)}) == CONTENT


@pytest.mark.parametrize("first", [{"/demo/": 403}, {"/demo/": 401}, {"/demo/": 500}, index(403), {}])
def test_an_index_that_fails_does_not_end_the_search(serve, fetch, first):
    assert fetch(serve(first), serve(index())) == CONTENT


def test_when_none_has_it_each_failure_is_named_in_plain_words(serve, fetch):
    refusing, down = serve({"/demo/": 403}), f"http://me:hunter2@127.0.0.1:{free_port()}"
    with pytest.raises(BuildError, match=f"(?s)could not download {FILE}: 403.*{refusing}.*connect") as refusal:
        fetch(refusing, down, serve({}))
    assert [mark for mark in ("[/", "[magenta]", "hunter2") if mark in str(refusal.value)] == []


@pytest.mark.parametrize("fragment", ["", f"#sha256={OTHER}", f"#sha256={SHA256}"])
def test_a_file_of_the_same_name_on_an_earlier_index_does_not_win(serve, fetch, fragment):
    assert fetch(serve(index(b"another", fragment)), serve(index())) == CONTENT


def test_a_link_that_states_another_hash_is_not_downloaded(serve, fetch):
    links, log = page(f"/old/{FILE}#sha256={OTHER}", f"/{FILE}#sha256={SHA256}"), []
    assert fetch(serve(index() | {"/demo/": links, f"/old/{FILE}": b"another"}, log=log)) == CONTENT
    assert [path for path, _ in log] == ["/demo/", f"/{FILE}"]


def test_when_every_copy_is_another_the_hashes_are_shown(serve, fetch, tmp_path):
    with pytest.raises(BuildError, match=f"(?s)wrong hash.*{SHA256}.*{OTHER}"):
        fetch(serve(index(b"another", f"#sha256={OTHER}")))
    assert not (tmp_path / "out").exists()


def test_a_busy_server_is_asked_again_ever_more_slowly(serve, fetch, pauses):
    assert fetch(serve({"/demo/": [429, page(f"/{FILE}")], f"/{FILE}": [429, 429, 429, CONTENT]})) == CONTENT
    assert pauses == [1, 1, 2, 4]
    with pytest.raises(BuildError, match="429"):
        fetch(serve(index(429)))


def test_a_refusal_is_final(serve, fetch):
    log = []
    with pytest.raises(BuildError, match="403"):
        fetch(url=f"{serve(index(403), log=log)}/{FILE}")
    assert len(log) == 1


def test_a_password_goes_to_its_own_server_alone(serve, fetch):
    ours, theirs = [], []
    address = serve({"/demo/": page(f"{serve(index(), log=theirs)}/{FILE}")}, log=ours)
    assert fetch(index=address, access={"url": address, "username": "me", "password": "secret"}) == CONTENT
    assert ours == [("/demo/", f"Basic {base64.b64encode(b'me:secret').decode()}")]
    assert theirs == [(f"/{FILE}", None)]


def test_files_and_indexes_on_the_disk(fetch, tmp_path):
    folder = tmp_path / "wheels ü" / "demo"
    folder.mkdir(parents=True)
    (folder / FILE).write_bytes(CONTENT)
    (folder / "index.html").write_bytes(page(FILE))
    assert fetch(url=(folder / FILE).as_uri()) == fetch(index=folder.parent.as_uri()) == CONTENT
    for path, cause in ((folder / "gone.whl", "FileNotFound"), (folder, "Is a directory")):
        with pytest.raises(BuildError, match=f"could not download {FILE}: .*{cause}"):
            fetch(url=path.as_uri())
