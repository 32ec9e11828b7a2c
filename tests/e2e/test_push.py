"""Pushing and releasing small layouts, with real cosign, to a real registry behind a stand-in's rules."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

from rayflake.registry.copy import copy_image, layout_digest
from rayflake.registry.destination import parse_destination
from rayflake.registry.image import open_image
from rayflake.supply_chain.release.commit import commit_of
from rayflake.supply_chain.release.signing import REVISION
from rayflake_core.errors import UserError
from support.gated_site import GATE
from support.layouts import write_layout
from support.process import run


def copy(image, destination):
    return copy_image(image, "demo", "v1", lambda: Path("skopeo"), parse_destination(destination))


def test_diff_takes_what_a_push_prints(site):
    one, two = site.image("one"), site.image("two")
    printed = site.push(one).stdout.strip()
    assert (printed, site.tags()) == (f"{site.repository}@{layout_digest(one)}", {"v1"})
    others = (one, f"{site.repository}:v1", printed.replace("@", ":v1@"), two, f"{site.repository}:v2")
    assert [site.diff("--exit-code", printed, other).returncode for other in others] == [0, 0, 0, 1, 2]
    assert site.diff(printed, two).returncode == 0


def test_the_digest_is_kept_for_layers_that_are_not_compressed(site):
    image = site.image("one", compression="")
    site.push(image)
    manifest = site.run("skopeo", "inspect", "--raw", "--tls-verify=false", f"docker://{site.repository}:v1").stdout
    assert f"sha256:{hashlib.sha256(manifest.encode()).hexdigest()}" == layout_digest(image)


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
    site.push(image := site.image("one"))
    site.set_rules(login="me:secret")
    assert "gave no login: the keychain is locked" in site.push(image, check=False).stderr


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


def test_a_cosign_that_cannot_verify_offline_is_refused(site):
    site.run("cosign", "generate-key-pair")
    (site.folder / "cosign").write_text("#!/bin/sh\n# A stand-in.\necho 'GitVersion:    v3.0.3'")
    (site.folder / "cosign").chmod(0o755)
    assert "cosign 3.0.3 is on PATH, and only 3.0.4 or later" in site.release(site.image("one"), check=False).stderr


def test_a_release_takes_the_users_tags_and_names_its_commits_under_one_digest(site):
    image = site.image("one")
    pinned, immutable, own = site.release(image, ["v1.2"], "a" * 40).stdout.split()
    assert (pinned, own) == (f"{site.repository}@{layout_digest(image)}", f"{site.repository}:v1.2")
    assert site.tags() == {immutable.rpartition(":")[2], "v1.2"}
    assert site.release(image, commit="b" * 40).stdout.split() == [pinned, immutable, f"{site.repository}:eks"]
    verify = "cosign", "verify", "--insecure-ignore-tlog", "--key=cosign.pub", own
    statuses = [site.run(*verify, f"--annotations={REVISION}={each * 40}", check=False).returncode for each in "abc"]
    assert [status == 0 for status in statuses] == [True, True, False]


def test_a_variants_release_leaves_the_projects_own_tag_alone(site):
    site.release(site.image("one"), variant="serve")
    assert sorted(tag[:10] for tag in site.tags()) == ["eks-serve", "eks-serve-"]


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
    assert copy(image, f"{transport}:{tmp_path}/copy").startswith("demo@sha256:")
    assert json.loads(run("skopeo", "inspect", "--raw", f"{transport}:{tmp_path}/copy{tag}").stdout)["layers"]
    with pytest.raises((UserError, OSError), match=r"(?i)not a directory") as refusal:
        copy(image, f"{transport}:{image}/index.json/copy")
    assert "login" not in str(refusal.value)


def test_a_layout_that_is_written_again_gives_the_new_image(tmp_path):
    for name in ("one", "two", "one"):
        image = tmp_path / name if (tmp_path / name).exists() else write_layout(tmp_path / name, {name: {}})
        copy(image, f"oci:{tmp_path}/copy")
        assert open_image(f"oci:{tmp_path}/copy", tmp_path).digest == layout_digest(image)
