"""The registry client, against a real registry that falters, or that has a hosted one's ways."""

import base64
import json
import os
import pty
import random
import subprocess
import sys
import termios
import time
from contextlib import suppress

import pytest

from rayflake.registry.copy import layout_digest
from rayflake.registry.push import contents_of
from support import offline
from support.certificates import self_signed
from support.gated_site import CALL, GATE, PYTHON, running_gate
from support.layouts import write_layout
from support.projects import write_files

# Of a network that is kept for documentation, and only inside the test's own namespace.
ELSEWHERE = "192.0.2.1"


def big_image(site, name="big"):
    content = random.Random(f"{site.folder}/{name}").randbytes(6_000_000)
    return write_layout(site.folder / name, {"code": {"/a": content}}, [PYTHON])


def assert_is_there(site, image):
    """skopeo checks each blob against its digest."""
    source = f"docker://{site.repository.replace(GATE, offline.REGISTRY)}@{layout_digest(image)}"
    site.run("skopeo", "--insecure-policy", "copy", "--src-tls-verify=false", source, f"dir:{site.folder}/pulled")


def log_in(site, login, place=GATE):
    auths = {place: {"auth": base64.b64encode(login.encode()).decode()}}
    write_files(site.folder, {".docker/config.json": json.dumps({"auths": auths})})


@pytest.mark.parametrize("action", ["drop", 500, "hang"])
@pytest.mark.parametrize("request_", ["HEAD .*/blobs/", "POST ", "PATCH ", "PUT .*/uploads/", "PUT .*/manifests/"])
def test_a_push_outlives_one_fault(site, request_, action):
    site.seconds = 1
    site.set_rules(faults=[{"of": request_, "do": action}])
    site.push(image := big_image(site))
    assert len(site.requests(request_)) > 1
    assert_is_there(site, image)


def test_an_upload_goes_on_from_where_it_was_cut(site):
    site.set_rules(faults=[{"of": "PATCH ", "do": "halve"}])
    site.push(image := big_image(site))
    _, second = site.requests("PATCH ")
    assert 2_900_000 < int(second.split()[-1].partition("-")[0]) < 3_100_000
    assert_is_there(site, image)


def test_a_download_goes_on_from_where_it_was_cut(site):
    one, two = big_image(site), site.image("two")
    site.push(one)
    biggest = max((one / "blobs/sha256").iterdir(), key=lambda blob: blob.stat().st_size)
    site.set_rules(faults=[{"of": f"GET .*{biggest.name}", "do": "halve"}])
    remote, local = (json.loads(site.diff("--json", each, two).stdout) for each in (f"{site.repository}:v1", one))
    assert remote["files"] == local["files"] != []
    _, second = site.requests(f"GET .*{biggest.name}")
    assert int(second.split("bytes=")[1].rstrip("-")) > 2_000_000


def test_a_registry_that_asks_for_a_pause_gets_it(site):
    site.set_rules(faults=[{"of": "PUT .*/manifests/", "do": 429, "times": 3, "headers": {"Retry-After": "1"}}])
    begun = time.monotonic()
    site.push(site.image("one"))
    assert (time.monotonic() - begun >= 3, site.tags()) == (True, {"v1"})


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (
            {"do": 503, "headers": {"Retry-After": "0"}},
            "was answered with 503 Service Unavailable: UNAVAILABLE: come back later",
        ),
        ({"do": "hang"}, "got no answer in time"),
    ],
)
def test_a_fault_that_lasts_names_the_request_and_the_registrys_words(site, fault, words):
    site.seconds = 0.5
    site.set_rules(faults=[{"of": "PUT .*/manifests/", "times": 99} | fault])
    result = site.push(site.image("one"), check=False)
    assert result.returncode == 1
    assert f"PUT http://{site.repository.replace(GATE, f'{GATE}/v2')}/manifests/v1 {words}" in result.stderr


def test_a_presigned_address_gets_the_method_that_it_is_for_and_no_login(site):
    log_in(site, "me:secret")
    site.set_rules(storage=True, login="me:secret")
    site.push(image := site.image("one"))
    site.set_rules(storage=True, login="me:secret")
    site.push(image)
    assert (len(site.requests("HEAD /storage/HEAD/")), site.requests("POST")) == (3, [])
    assert site.diff("--exit-code", f"{site.repository}:v1", site.image("two")).returncode == 1


def test_a_login_is_exchanged_for_tokens_and_the_nearest_namespaces_is_taken(site):
    site.set_rules(tokens=True, login="me:secret")
    image = big_image(site)
    assert "UNAUTHORIZED: wrong password" in site.push(image, check=False).stderr
    assert len(site.requests("GET /token")) == 1
    logins = {GATE: "me:other", f"{GATE}/team": "me:secret", f"{GATE}/tea": "me:third"}
    auths = {place: {"auth": base64.b64encode(login.encode()).decode()} for place, login in logins.items()}
    write_files(site.folder, {"containers/auth.json": json.dumps({"auths": auths})})
    site.set_rules(tokens=True, login="me:secret")
    site.push(image)
    assert len(site.requests("GET /token")) == 1
    assert_is_there(site, image)


@pytest.mark.parametrize("rules", [{}, {"tokens": True}, {"expiry": True}])
def test_a_fresh_docker_login_serves_where_podmans_is_refused(site, rules):
    log_in(site, "me:stale")
    (site.folder / "containers").mkdir()
    (site.folder / ".docker/config.json").rename(site.folder / "containers/auth.json")
    log_in(site, "me:secret")
    site.set_rules(login="me:secret", **rules)
    site.push(image := site.image("one"))
    assert_is_there(site, image)
    site.set_rules(login="me:newer", **rules)
    assert "Run `docker login" in site.push(image, check=False).stderr
    assert len(site.requests("GET /token")) <= 2


@pytest.mark.parametrize("tokens", [False, True])
def test_a_blob_is_mounted_behind_a_login(site, tokens):
    log_in(site, "me:secret")
    site.set_rules(login="me:secret", tokens=tokens)
    site.push(image := site.image("one"))
    target, source = (f"Repository(parse_reference('{site.repository}{end}'), to_push=True)" for end in ("-b", ""))
    call = f"{target}.mount('{next(iter(contents_of(image).blobs))}', {source})"
    assert site.run(sys.executable, "-c", CALL.format(call=call, seconds=30)).stdout == "True\n"


@pytest.fixture
def elsewhere(site):
    """The site's registry is not on loopback."""
    site.run("ip", "address", "replace", f"{ELSEWHERE}/32", "dev", "lo")
    site.env = {name: value for name, value in site.env.items() if not name.lower().endswith("_proxy")}
    site.repository = site.repository.replace(GATE, f"{ELSEWHERE}:5002")
    return f"{ELSEWHERE}:5002"


def test_a_registrys_own_authority_is_trusted_once_it_is_in_certs_d(site, elsewhere):
    certificate, image = self_signed(site.folder, ELSEWHERE), site.image("one")
    with running_gate(site.folder, elsewhere, offline.REGISTRY, certificate, network=site.network):
        assert f"certs.d/{elsewhere}/ca.crt" in site.push(image, check=False).stderr
        write_files(site.folder, {f".config/containers/certs.d/{elsewhere}/ca.crt": certificate.read_text()})
        assert site.push(image).stdout.strip().endswith(layout_digest(image))


@pytest.mark.parametrize("has_tls", [True, False])
def test_a_registry_that_is_marked_insecure_may_have_any_certificate_or_none(site, elsewhere, has_tls):
    certificates, image = [self_signed(site.folder)] * has_tls, site.image("one")
    with running_gate(site.folder, elsewhere, offline.REGISTRY, *certificates, network=site.network):
        assert site.push(image, check=False).returncode == 1
        marked = f'[[registry]]\nlocation = "{elsewhere}"\ninsecure = true'
        write_files(site.folder, {".config/containers/registries.conf": marked})
        assert site.push(image).stderr == ""


def test_diff_needs_no_skopeo_and_shows_a_bar_on_a_terminal(site):
    site.push(big_image(site))
    reading, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 120))
    command = [sys.executable, "-m", "rayflake", "diff", f"{site.repository}:v1", site.image("two")]
    subprocess.run([*site.network, "env", "PATH=", *command], env=site.env, stderr=terminal, check=True)
    os.close(terminal)
    shown = b""
    with suppress(OSError), os.fdopen(reading, "rb", buffering=0) as screen:
        while more := screen.read(4096):
            shown += more
    assert b"100%" in shown
