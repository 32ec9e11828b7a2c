"""A worker with EFA devices starts only from an -efa image, and holds its machine while it fails."""

import shlex

import pytest

from rayflake.deploy.last_push import record_push
from rayflake.model.project import project_from
from support.manifests import manifest_text, refusal

P5 = "--instance-type=p5.48xlarge"
PLATFORMS = [("rayjob", "eks"), ("raycluster", "eks"), ("ray-up", "ec2")]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".rayflake").mkdir()


def pushed(folder, kind, digit="1"):
    reference = f"registry.example.com/trainer@sha256:{digit * 64}"
    record_push(project_from(folder, {}), kind, reference)
    return reference


@pytest.mark.parametrize(("kind", "platform"), PLATFORMS)
@pytest.mark.parametrize("devices", [[], ["--efa=32"]])
def test_an_image_that_is_known_to_lack_efa_is_refused(tmp_path, kind, platform, devices):
    reference = pushed(tmp_path, platform)
    for image in ([], [f"--image={reference}"], [f"--image=efa-team/rayflake:{platform}"]):
        said = refusal(kind, P5, *image, *devices)
        assert f"rayflake build --image {platform}-efa" in said and "--efa 0" in said
        assert "gpu,efa" not in manifest_text(kind, P5, *image, "--efa=0")


@pytest.mark.parametrize(("kind", "platform"), PLATFORMS)
def test_an_image_that_may_lack_it_needs_the_users_word(kind, platform):
    said = refusal(kind, P5, "--image=trainer:v1")
    assert f"{platform}-efa" in said and "--efa 32" in said and "--efa 0" in said
    assert "gpu,efa" in manifest_text(kind, P5, "--image=trainer:v1", "--efa=32")
    assert "gpu,efa" in manifest_text(kind, P5, "--image=trainer:v1-efa")
    assert "gpu,efa" not in manifest_text(kind, P5, "--image=trainer:v1", "--workers=1")


@pytest.mark.parametrize(("kind", "platform"), PLATFORMS)
def test_a_pushed_efa_image_is_taken_and_its_header_outlives_the_next_push(tmp_path, kind, platform):
    reference = pushed(tmp_path, f"{platform}-efa")
    text = manifest_text(kind, P5)
    assert "gpu,efa" in text and text == manifest_text(kind, P5, "--image", reference)
    pushed(tmp_path, f"{platform}-efa", "2")
    assert manifest_text(*shlex.split(text.splitlines()[1])[3:]) == text


def test_a_further_group_is_told_its_own_key(tmp_path):
    (tmp_path / "pyproject.toml").write_text('tool.rayflake.manifest.worker-groups.gpus.instance-type = "g5.12xlarge"')
    said = refusal("rayjob", "--image=trainer:v1")
    assert "In worker-groups.gpus" in said and "efa = 0" in said and "efa = 1" in said and "--efa" not in said
    assert manifest_text("rayjob", "--image=trainer:v1", P5, "--efa=32").count("gpu,efa") == 2
