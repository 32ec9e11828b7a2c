"""A real index server (pypiserver) on loopback, with a password and a CA of its own."""

import os
import secrets
from wsgiref.simple_server import make_server

import pypiserver
import pytest

from support.nix import call
from support.podman import load, run_in
from support.process import run
from support.projects import assert_refused, make_wheel, new_project, python_of, rayflake
from support.web import in_thread, serving_folder

PASSWORD = f"p@ss/{secrets.token_hex()}"


def depending_on(name, index):
    return f"""
        [tool.poetry.dependencies]
        {name} = {{ version = "*", source = "company" }}
        [[tool.poetry.source]]
        name = "company"
        url = "{index}"
        priority = "explicit"
    """


@pytest.fixture
def index(tmp_path):
    """The index's address, and the variables that give Poetry access to it."""
    make_wheel(
        tmp_path / "packages", "inhouse", "1.0+cu130", {"inhouse.py": f"print('private') # {secrets.token_hex()}"}
    )
    key, certificate = tmp_path / "key.pem", tmp_path / "ca.pem"
    run(
        *[
            "openssl",
            "req",
            "-x509",
            "-newkey",
            "rsa:2048",
            "-nodes",
            "-subj",
            "/CN=index",
            "-addext",
            "subjectAltName=IP:127.0.0.1",
        ],
        *("-keyout", key, "-out", certificate),
    )
    key.write_text(key.read_text() + certificate.read_text())
    app = pypiserver.app(
        roots=[tmp_path / "packages"],
        authenticate=["list", "download"],
        auther=lambda user, password: (user, password) == ("me", PASSWORD),
        password_file=".",
        disable_fallback=True,
    )
    access = {
        # Poetry would remember an earlier run's hash for this version.
        "POETRY_CACHE_DIR": str(tmp_path / "cache"),
        "POETRY_HTTP_BASIC_COMPANY_USERNAME": "me",
        "POETRY_HTTP_BASIC_COMPANY_PASSWORD": PASSWORD,
        "POETRY_CERTIFICATES_COMPANY_CERT": str(certificate),
    }
    with in_thread(make_server("127.0.0.1", 0, app), key) as address:
        yield f"{address}/simple/", os.environ | access


def test_a_private_package_reaches_the_image_and_its_password_goes_nowhere(index, tmp_path):
    address, access = index
    project = new_project(tmp_path / "project", depending_on("inhouse", address), env=access)

    wrong = rayflake("build", project, env=access | {"POETRY_HTTP_BASIC_COMPANY_PASSWORD": PASSWORD + "x"}, check=False)
    assert_refused(wrong, "could not download inhouse-1.0+cu130", "403")
    untrusted = {name: value for name, value in access.items() if not name.endswith("COMPANY_CERT")}
    assert_refused(rayflake("build", project, env=untrusted, check=False), "inhouse-1.0+cu130", "certificate")
    built = rayflake("build", project, env=access, timeout=1800)
    image = load(project / ".rayflake/eks/oci", "localhost/rayflake-test:private")
    assert run_in(image, "python", "-c", "import inhouse").stdout == "private\n"

    secret = PASSWORD.split("/")[1]
    assert secret not in wrong.stderr + built.stderr + built.stdout
    # Whatever is in the store or the image was made from these.
    derivation = run("nix-instantiate", "--expr", call("mkImage", project)).stdout.strip()
    inputs = run("nix-store", "--query", "--requisites", derivation).stdout.split()
    assert run("grep", "-rl", secret, project, *inputs, check=False).stdout == ""


def test_a_password_in_the_address_is_refused_and_not_shown(index, tmp_path):
    address, access = index
    project = new_project(tmp_path / "project", depending_on("inhouse", address), env=access)
    lock = project / "poetry.lock"
    lock.write_text(lock.read_text().replace("https://", "https://me:hunter2@"))
    result = rayflake("build", project, check=False)
    assert_refused(result, "inhouse", "holds a password")
    assert "hunter2" not in result.stderr


def test_links_relative_to_the_page(tmp_path):
    wheel = make_wheel(tmp_path / "site/files", "nearby", "1", {"nearby.py": f"# {secrets.token_hex()}"})
    page = tmp_path / "site/simple/nearby/index.html"
    page.parent.mkdir(parents=True)
    page.write_text(f'<a href="../../files/{wheel.name}">{wheel.name}</a>')
    with serving_folder(tmp_path / "site") as address:
        project = new_project(
            tmp_path / "project",
            depending_on("nearby", f"{address}/simple"),
            env=os.environ | {"POETRY_CACHE_DIR": str(tmp_path / "cache")},
        )
        run(python_of(project), "-c", "import nearby")
