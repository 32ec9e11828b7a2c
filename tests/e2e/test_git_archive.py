"""A git commit's hash, with the real git and many configurations of it."""

import base64
import hashlib
import os
import re
from http.server import SimpleHTTPRequestHandler

import pytest

from rayflake_builders.fetch.git_archive import write_archive
from rayflake_core.errors import BuildError
from support.process import run
from support.projects import assert_refused, commit_all, new_project, rayflake, write_files
from support.web import serving_folder

# What every release has recorded for `upstream`. Users' locks hold such hashes.
RECORDED = "4b7a4c01e2604ba2a776c1f78c56c83836d95c90a47595c4383120acf31d7426"
LOCAL_SUBMODULES = '[protocol "file"]\nallow = always\n'


def commit(folder, files):
    git = ["git", "-C", folder, "-c", "user.name=a", "-c", "user.email=a@example.com"]
    for name, text in files.items():
        (folder / name).write_text(text)
    run(*git, "add", ".")
    run(*git, "commit", "--message=files")
    run(*git, "update-server-info")
    return run(*git, "rev-parse", "HEAD").stdout.strip()


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("GIT_", "XDG_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".gitconfig").write_text(LOCAL_SUBMODULES)
    return tmp_path


@pytest.fixture
def upstream(home):
    """A repository with a submodule, a link and attributes of its own."""
    top, inner = home / "top", home / "inner"
    for folder in (top, inner):
        run("git", "init", folder)
    commit(inner, {"inner.txt": "inner\n"})
    run("git", "-C", top, "submodule", "add", "../inner")
    (top / "link").symlink_to("a.txt")
    attributes = "*.bat eol=crlf\n*.txt text ident filter=loud\n"
    return str(top), commit(top, {".gitattributes": attributes, "a.txt": "$Id$\n", "a.bat": "a\n", "a.py": "a\n"})


def hash_of(url, revision, home):
    write_archive(url, revision, home / "source.tar")
    return hashlib.sha256((home / "source.tar").read_bytes()).hexdigest()


@pytest.mark.parametrize(
    "configuration",
    [
        "",
        "[core]\nautocrlf = true\neol = crlf",
        "[core]\nsymlinks = false",
        '[filter "loud"]\nsmudge = tr a-z A-Z',
        "[core]\nhooksPath = ~/template/hooks",
        "[init]\ntemplateDir = ~/template",
        "[core]\nattributesFile = ~/template/info/attributes",
        '[submodule "inner"]\nupdate = none',
        "[submodule]\nactive = nothing",
        "[clone]\ndefaultRemoteName = other",
    ],
)
@pytest.mark.parametrize("place", ["GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"])
def test_no_setting_changes_the_hash(home, upstream, monkeypatch, configuration, place):
    for name, text in {"hooks/post-checkout": "#!/bin/sh\ntouch added\n", "info/attributes": "* eol=crlf\n"}.items():
        (home / "template" / name).parent.mkdir(parents=True)
        (home / "template" / name).write_text(text)
        (home / "template" / name).chmod(0o755)
    (home / "settings").write_text(LOCAL_SUBMODULES + configuration)
    monkeypatch.setenv(place, str(home / "settings"))
    assert hash_of(*upstream, home) == RECORDED


def test_nor_do_the_variables_of_a_git_hook(home, upstream, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_PARAMETERS", "'core.symlinks'='false'")
    monkeypatch.setenv("GIT_DIR", str(home / "inner/.git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(home / "index"))
    assert hash_of(*upstream, home) == RECORDED
    assert not (home / "index").exists()


def test_credentials_and_rewritten_addresses_count(home, upstream):
    class Private(SimpleHTTPRequestHandler):
        def do_GET(self):
            if self.headers["Authorization"] == f"Basic {base64.b64encode(b'me:secret').decode()}":
                return super().do_GET()
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="git"')
            return self.end_headers()

    for name in ("top", "inner"):
        (home / "served").mkdir(exist_ok=True)
        (home / "served" / name).symlink_to(home / name / ".git")
    with serving_folder(home / "served", Private) as address:
        run("git", "config", "--global", f"url.{address}/.insteadOf", "file:///moved/")
        with pytest.raises(BuildError, match="could not fetch commit"):
            hash_of("file:///moved/top", upstream[1], home)
        helper = '!printf "username=me\\npassword=secret\\n" #'
        run("git", "config", "--file", home / "work", f"credential.{address}.helper", helper)
        run("git", "config", "--global", "include.path", "work")
        assert hash_of("file:///moved/top", upstream[1], home) == RECORDED


def test_a_git_lfs_pointer_stops_the_build_of_a_package_that_would_hold_it(tmp_path):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 1\n"
    backend = '[build-system]\nrequires = ["flit-core"]\nbuild-backend = "flit_core.buildapi"'
    files = {"pyproject.toml": f'[project]\nname = "big"\nversion = "1"\ndescription = ""\n{backend}'}
    files |= {"big/__init__.py": "", "big/weights.bin": pointer, "docs/logo.png": pointer}
    repository = commit_all(write_files(tmp_path / "repository", files))
    body = f'[tool.poetry.dependencies]\nbig.git = "file://{repository}"'
    project = new_project(tmp_path / "project", body)
    refusal = rayflake("build", project, check=False, timeout=1800)
    assert_refused(refusal, "big would hold a Git LFS pointer in place of big/weights.bin")
    mend = re.search(r"set (leave-out = .*) under", refusal.stderr)[1]
    rayflake("build", new_project(project, f"{body}\n[tool.rayflake]\n{mend}"), timeout=1800)
