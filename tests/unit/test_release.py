import re

import pytest

from rayflake.cli import main
from rayflake.programs import require
from rayflake.registry.image import open_image
from rayflake.supply_chain.release.publish import parse_repository
from rayflake.supply_chain.release.tags import immutable_tag, moving_tag
from rayflake_core.errors import UserError
from support.layouts import native, wheel, write_layout

PYTHON = native("python", "3.13.16")


def image(folder, version, *packages):
    config = {"Labels": {"org.opencontainers.image.version": version}}
    return open_image(str(write_layout(folder, {}, packages, config)), folder)


def test_the_immutable_tag_has_the_versions_and_the_digest(tmp_path):
    wheels = [wheel("torch", "2.16.0+cu132"), wheel("ray", "2.61.0"), wheel("cuda-toolkit", "13.2.1")]
    built = image(tmp_path, "0.1.0", PYTHON, *wheels)
    assert moving_tag(built) == "eks"
    assert immutable_tag(built) == f"eks-0.1.0-ray2.61.0-torch2.16.0-cuda13.2-py3.13-{built.digest[7:19]}"


def test_any_version_makes_a_valid_tag(tmp_path):
    built = image(tmp_path, "1!2+é" * 40, PYTHON)
    assert re.fullmatch(rf"eks-[A-Za-z0-9_]{{111}}-{built.digest[7:19]}", immutable_tag(built))


@pytest.mark.parametrize("text", ["localhost/a", "127.0.0.1:5000/ml/a_b", "docker://r.example.com/a-b", "host:1/a"])
def test_a_repository_names_its_registry(text):
    assert str(parse_repository(text)) == text.removeprefix("docker://")


@pytest.mark.parametrize("text", ["team/train", "r.example.com/a:v1", "r.example.com/Team", "oci:/tmp/a", "a.b", ""])
def test_anything_else_is_refused(text):
    with pytest.raises(UserError, match="give a registry and a repository"):
        parse_repository(text)


@pytest.mark.parametrize("tag", ["", "-a", "a/b", "a\n", "a" * 129])
def test_a_bad_tag_is_refused_before_any_work(tag, capsys):
    assert main(["release", "nowhere", "--to=localhost/a", "--key=none", f"--tag={tag}"]) == 1
    assert f"--tag {tag!r} is not valid" in capsys.readouterr().err


def test_missing_programs_are_named_with_a_way_to_get_them(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UserError, match=r"skopeo and cosign must be on PATH.*nix run"):
        require("skopeo", "cosign")
