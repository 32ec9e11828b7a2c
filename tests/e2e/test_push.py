"""Pushing and releasing small layouts, with real skopeo and cosign, to a real registry behind a stand-in's rules."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from rayflake.registry.copy import copy_image, layout_digest
from rayflake.registry.image import open_image
from rayflake.supply_chain.release.commit import commit_of
from rayflake.supply_chain.release.signing import REVISION
from rayflake_core.errors import UserError
from support import offline, registry_gate
from support.layouts import inventory, native, write_layout
from support.process import run
from support.sboms import write_sboms

GATE = "127.0.0.1:5001"
PYTHON = native("python", "3.13.16")
# The commands' own last steps, on a layout that needs no build.
CALL = """
import sys
from pathlib import Path
from rayflake_core.errors import UserError
from rayflake.registry.copy import copy_image
from rayflake.registry.cosign import open_key
from rayflake.registry.image import Layout
from rayflake.supply_chain.release.publish import parse_repository, publish
try:
    print({})
except UserError as error:
    sys.exit(str(error))
"""


class Site:
    """A user's folder and a repository of their own, with no other route out."""

    def __init__(self, folder, network, rules_file):
        self.folder, self.network, self.rules_file = folder, network, rules_file
        self.repository = f"{GATE}/team/{folder.name.lower().strip('_').replace('_', '-')}"
        own = {"HOME": folder, "XDG_RUNTIME_DIR": folder, "XDG_CONFIG_HOME": folder}
        self.env = os.environ | own | {"COSIGN_PASSWORD": "test", "PATH": f"{folder}:{os.environ['PATH']}"}
        for name in ("DOCKER_CONFIG", "REGISTRY_AUTH_FILE"):
            self.env.pop(name, None)
        self.set_rules()

    def set_rules(self, **rules):
        self.rules_file.write_text(json.dumps(rules))
        self.rules_file.with_suffix(".log").write_text("")

    def requests(self):
        return self.rules_file.with_suffix(".log").read_text().splitlines()

    def run(self, *command, **options):
        return offline.run(*command, network=self.network, cwd=self.folder, env=self.env, **options)

    def image(self, name, **options):
        return write_layout(self.folder / name, {"code": {"/a": name.encode()}}, [PYTHON], **options)

    def push(self, image, tag="", **options):
        call = f"copy_image(Path('{image}'), 'demo', 'v1', Path('skopeo'), 'docker://{self.repository}{tag}')"
        return self.run(sys.executable, "-c", CALL.format(call), **options)

    def release(self, image, tags=(), commit=None, **options):
        if not (self.folder / "cosign.key").exists():
            self.run("cosign", "generate-key-pair")
            write_sboms({"inventory": inventory(PYTHON), "wheels": {}}, self.folder / "sbom")
        what = f"Layout('image', Path('{image}')), Path('sbom'), parse_repository('{self.repository}')"
        call = f"*publish({what}, open_key('cosign.key', '--key'), {tags!r}, {commit!r})"
        return self.run(sys.executable, "-c", CALL.format(call), **options)

    def tags(self):
        listing = self.run("skopeo", "list-tags", "--tls-verify=false", f"docker://{self.repository}").stdout
        return {tag for tag in json.loads(listing)["Tags"] if not tag.startswith("sha256-")}

    def diff(self, *arguments):
        return self.run(sys.executable, "-m", "rayflake", "diff", *arguments, check=False)

    def store_login(self, answer):
        """A stand-in for a keychain, behind Docker's protocol for those."""
        (self.folder / ".docker").mkdir()
        (self.folder / ".docker/config.json").write_text(json.dumps({"credsStore": "test", "auths": {GATE: {}}}))
        unknown = "{ echo credentials not found in native keychain; exit 1; }"
        script = f'#!/bin/sh\n[ "$1 $(cat)" = "get {GATE}" ] || {unknown}\n{answer}\n'
        (self.folder / "docker-credential-test").write_text(script)
        (self.folder / "docker-credential-test").chmod(0o755)


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("registry")
    gate = [sys.executable, "-P", registry_gate.__file__, GATE.split(":")[1], offline.REGISTRY, folder / "rules.json"]
    with (
        offline.network_with_registry(folder) as network,
        subprocess.Popen([*network, *gate], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as proxy,
    ):
        try:
            assert proxy.stdout.readline()
            yield network, folder / "rules.json"
        finally:
            proxy.kill()


@pytest.fixture
def site(tmp_path, servers):
    return Site(tmp_path, *servers)


def test_a_push_gets_the_projects_tag_and_diff_takes_what_it_prints(site):
    one, two = site.image("one"), site.image("two")
    printed = site.push(one).stdout.strip()
    assert (printed, site.tags()) == (f"{site.repository}@{layout_digest(one)}", {"v1"})
    others = (one, f"{site.repository}:v1", printed.replace("@", ":v1@"), two, f"{site.repository}:v2")
    assert [site.diff("--exit-code", printed, other).returncode for other in others] == [0, 0, 0, 1, 2]
    assert site.diff(printed, two).returncode == 0


def test_the_digest_is_kept_where_skopeo_would_choose_another_compression(site):
    image = site.image("one", compression="")
    site.push(image)
    manifest = site.run("skopeo", "inspect", "--raw", "--tls-verify=false", f"docker://{site.repository}:v1").stdout
    assert f"sha256:{hashlib.sha256(manifest.encode()).hexdigest()}" == layout_digest(image)


def test_a_lost_connection_is_tried_again(site):
    site.set_rules(drop=1)
    site.push(site.image("one"))
    assert site.tags() == {"v1"}


def test_dockers_creds_store_serves_push_diff_and_release(site):
    image = site.image("one")
    site.set_rules(login="me:se:cret")
    assert f"Run `docker login {GATE}`" in site.push(image, check=False).stderr
    assert f"Run `docker login {GATE}`" in site.diff(f"{site.repository}:v1", image).stderr
    site.store_login("""echo '{"Username": "me", "Secret": "se:cret"}'""")
    assert site.diff("--exit-code", site.push(image).stdout.strip(), image).returncode == 0
    site.release(image)
    assert "Run `docker login" not in site.diff(f"{site.repository}:v2", image).stderr


def test_a_podman_login_comes_before_the_creds_store(site):
    site.set_rules(login="me:secret")
    site.run("skopeo", "login", "--tls-verify=false", "--username=me", "--password-stdin", GATE, input="secret")
    site.store_login("""echo '{"Username": "me", "Secret": "stale"}'""")
    site.push(site.image("one"))
    assert site.tags() == {"v1"}


def test_a_locked_creds_store_does_not_stop_a_push_that_needs_no_login(site):
    site.store_login("echo the keychain is locked; exit 1")
    assert "gave no login: the keychain is locked" in site.push(site.image("one")).stderr


def test_an_immutable_tag_takes_its_own_image_again_and_no_other(site):
    site.set_rules(immutable=".*")
    one = site.image("one")
    assert site.push(one).stdout == site.push(one).stdout
    refusal = site.push(site.image("two"), check=False)
    assert (refusal.returncode, "cannot be overwritten" in refusal.stderr, "login" in refusal.stderr) == (
        1,
        True,
        False,
    )


def test_a_second_release_succeeds_on_immutable_tags_and_signs_nothing_again(site):
    # The registry has no referrers API, so cosign lists its three attachments under one tag of its own.
    site.set_rules(immutable="(?!sha256-).*")
    image = site.image("one")
    first = site.release(image, commit="a" * 40)
    site.set_rules(immutable=".*")
    assert site.release(image, commit="a" * 40).stdout == first.stdout
    assert [request for request in site.requests() if request.startswith("PATCH")] == []
    later = site.release(image, commit="b" * 40)
    assert (later.stdout, "stays signed without commit bbb" in later.stderr) == (first.stdout, True)


def test_cosign_is_given_no_deprecated_flag_and_asks_no_public_service(site):
    (site.folder / "cosign").write_text(f'#!/bin/sh\nexec {shutil.which("cosign")} "$@" 2>>{site.folder}/said\n')
    (site.folder / "cosign").chmod(0o755)
    site.release(site.image("one"))
    said = (site.folder / "said").read_text()
    assert "Using payload from" in said
    assert [words for words in ("deprecated", "TUF", "unreachable") if words in said] == []


def test_a_release_takes_the_users_tags_and_names_its_commits_under_one_digest(site):
    image = site.image("one")
    pinned, immutable, own = site.release(image, ["v1.2"], "a" * 40).stdout.split()
    assert (pinned, own) == (f"{site.repository}@{layout_digest(image)}", f"{site.repository}:v1.2")
    assert site.tags() == {immutable.rpartition(":")[2], "v1.2"}
    assert site.release(image, commit="b" * 40).stdout.split() == [pinned, immutable, f"{site.repository}:eks"]
    verify = "cosign", "verify", "--insecure-ignore-tlog", "--key=cosign.pub", own
    statuses = [site.run(*verify, f"--annotations={REVISION}={each * 40}", check=False).returncode for each in "abc"]
    assert [status == 0 for status in statuses] == [True, True, False]


def test_a_commit_is_named_as_dirty_while_the_folder_differs_from_it(tmp_path):
    git = "git", "-C", tmp_path, "-c", "user.name=a", "-c", "user.email=a@example.com"
    run(*git, "init")
    assert commit_of(tmp_path) is None
    run(*git, "commit", "--allow-empty", "--message=first")
    head = run(*git, "rev-parse", "HEAD").stdout.strip()
    assert commit_of(tmp_path) == head
    (tmp_path / "new.py").touch()
    assert commit_of(tmp_path) == f"{head}-dirty"


@pytest.mark.parametrize(
    ("transport", "tag"), [("oci", ":v1"), ("oci-archive", ":v1"), ("docker-archive", ":demo:v1"), ("dir", "")]
)
def test_a_copy_on_the_disk_has_the_tag_and_its_failure_asks_for_no_login(tmp_path, transport, tag):
    image = write_layout(tmp_path / "image", {"code": {"/a": b"a"}})
    assert copy_image(image, "demo", "v1", Path("skopeo"), f"{transport}:{tmp_path}/copy").startswith("demo@sha256:")
    assert json.loads(run("skopeo", "inspect", "--raw", f"{transport}:{tmp_path}/copy{tag}").stdout)["layers"]
    with pytest.raises(UserError, match="not a directory") as refusal:
        copy_image(image, "demo", "v1", Path("skopeo"), f"{transport}:{image}/index.json/copy")
    assert "login" not in str(refusal.value)


def test_a_layout_that_is_written_again_gives_the_new_image(tmp_path):
    for name in ("one", "two", "one"):
        image = tmp_path / name if (tmp_path / name).exists() else write_layout(tmp_path / name, {name: {}})
        copy_image(image, "demo", "v1", Path("skopeo"), f"oci:{tmp_path}/copy")
        assert open_image(f"oci:{tmp_path}/copy", tmp_path).digest == layout_digest(image)
