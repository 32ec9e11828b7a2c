"""`rayflake release` and `diff` on a small project, with real cosign and skopeo and a real registry."""

import base64
import json
import os
import shutil
from functools import partial
from types import SimpleNamespace

import pytest

from rayflake.registry.image import open_image
from support import offline
from support.nix import FIXTURES, build_project, copy_of
from support.offline import REGISTRY

SMALL = FIXTURES / "small"
REPOSITORY = f"{REGISTRY}/team/small"


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    layout, sbom = (build_project(SMALL, f"eks-image.{part}") for part in ("oci", "sbom"))
    project = copy_of(SMALL, folder / "project")
    with offline.network_with_registry(folder) as network:
        options = {"network": network, "cwd": folder, "env": os.environ | {"COSIGN_PASSWORD": "for the test"}}
        run, rayflake = partial(offline.run, **options), partial(offline.rayflake, **options)
        for name in ("ours", "theirs"):
            run("cosign", "generate-key-pair", "--output-key-prefix", name)
        references = rayflake("release", project, "--to", REPOSITORY, "--key", "ours.key").stdout.split()
        image = open_image(str(layout), folder)
        yield SimpleNamespace(folder=folder, run=run, rayflake=rayflake, image=image, sbom=sbom, references=references)


def test_both_tags_name_the_built_image_and_verify_with_our_key_alone(released):
    pinned, immutable, moving = released.references
    assert (pinned, moving) == (f"{REPOSITORY}@{released.image.digest}", f"{REPOSITORY}:eks")
    assert immutable.endswith(f"-py3.13-{released.image.digest[7:19]}")
    verify = "cosign", "verify", "--insecure-ignore-tlog", "--key"
    for tagged in (immutable, moving):
        claims = [each["critical"] for each in json.loads(released.run(*verify, "ours.pub", tagged).stdout)]
        assert {claim["image"]["docker-manifest-digest"] for claim in claims} == {released.image.digest}
        assert "https://sigstore.dev/cosign/sign/v1" in {claim["type"] for claim in claims}
    assert released.run(*verify, "theirs.pub", moving, check=False).returncode != 0


@pytest.mark.parametrize(("kind", "file"), [("spdxjson", "sbom.spdx.json"), ("cyclonedx", "sbom.cdx.json")])
def test_the_sbom_is_attached_and_signed(released, kind, file):
    verify = "cosign", "verify-attestation", "--insecure-ignore-tlog", "--key", "ours.pub", "--type", kind
    envelope = json.loads(released.run(*verify, f"{REPOSITORY}:eks").stdout)
    assert json.loads(base64.b64decode(envelope["payload"]))["predicate"] == json.loads(
        (released.sbom / file).read_text()
    )


def test_a_release_that_cannot_be_signed_gets_no_tag(released, tmp_path):
    # A stand-in for a signing service that goes away: the key opens, and then signing fails.
    (tmp_path / "cosign").write_text(f'#!/bin/sh\n[ "$1" = sign ] || exec {shutil.which("cosign")} "$@"\nexit 1\n')
    (tmp_path / "cosign").chmod(0o755)
    env = os.environ | {"COSIGN_PASSWORD": "for the test", "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    arguments = "release", released.folder / "project", "--to", f"{REGISTRY}/unsigned", "--key", "ours.key"
    result = released.rayflake(*arguments, env=env, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "No tag has moved" in result.stderr
    inspect = "skopeo", "inspect", "--raw", "--tls-verify=false"
    released.run(*inspect, f"docker://{REGISTRY}/unsigned@{released.image.digest}")
    assert "manifest unknown" in released.run(*inspect, f"docker://{REGISTRY}/unsigned:eks", check=False).stderr


def test_a_wrong_password_stops_it_before_any_work(released):
    env = os.environ | {"COSIGN_PASSWORD": "wrong"}
    result = released.rayflake("release", "nowhere", "--to", REPOSITORY, "--key", "ours.key", env=env, check=False)
    assert result.returncode == 1
    assert result.stderr.startswith("rayflake: the key that --key names does not open")


def test_diff_names_a_planted_file_and_downloads_only_the_layers_that_it_needs(released, tmp_path):
    project = copy_of(SMALL, tmp_path / "project")
    planted = project / "hello.py"
    planted.write_text(planted.read_text() + "# planted\n")
    changed = build_project(project, "eks-image.oci")
    log = released.folder / "log"
    earlier = len(log.read_text())

    report = json.loads(released.rayflake("diff", f"docker://{REPOSITORY}:eks", changed, "--json").stdout)

    assert report["packages"] == []
    assert [(file["path"], file["differsIn"]) for file in report["files"] if not file["path"].endswith(".pyc")] == [
        (f"/workspace/{planted.name}", ["content"])
    ]
    (layer,) = report["layers"]
    assert report["bytes"]["new"] == layer["bytes"] < 100_000
    requests = log.read_text()[earlier:]
    downloaded = {each.name for each in released.image.layers if f"GET /v2/team/small/blobs/{each.digest}" in requests}
    assert downloaded == {"inventory", layer["name"]}
