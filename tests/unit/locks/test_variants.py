"""Several images from one folder, and apt's names, as far as they need no solver."""

import json

import pytest
import yaml

from rayflake.cli import main
from rayflake.deploy.last_push import record_push
from rayflake.locks.native.names import conda_spec, describe_unknown
from rayflake.model.project import load_project
from support.projects import make_wheel, write_files
from support.uv_projects import uv_locked

VARIANTS = """
[project.optional-dependencies]
old = ["alpha==1"]
new = ["alpha==2"]
[tool.rayflake]
tag = "v1"
environment = { A = "1", B = "2" }
command = ["a"]
manifest = { name = "job", workers = 3 }
[tool.rayflake.variant.old]
extras = ["old"]
python = "3.12"
environment.B = "3"
command = ["b"]
manifest.workers = 5
[tool.rayflake.variant.new]
extras = ["new"]
tag = "latest"
"""


@pytest.fixture
def project(tmp_path):
    for version in "12":
        make_wheel(tmp_path / "wheels", "alpha", version, {"alpha.py": ""})
    return uv_locked(tmp_path, [], VARIANTS, uv='conflicts = [[{ extra = "old" }, { extra = "new" }]]')


def variants_in_lock(project):
    return list(json.loads((project / "rayflake.lock").read_text()).get("variants", {}))


def test_one_lock_covers_variants_with_conflicting_extras(project, plan):
    assert main(["lock", str(project)]) == 0
    plans = [plan(project, *options) for options in ([], ["--variant=old"], ["--variant=new"])]
    assert [(each["wheels"].get("alpha"), each["target"]["python"]) for each in plans] == [
        (None, "3.13"),
        ("1", "3.12"),
        ("2", "3.13"),
    ]
    assert variants_in_lock(project) == ["old"]
    before = (project / "rayflake.lock").read_bytes()
    assert (main(["lock", str(project)]), main(["lock", "--check", str(project)])) == (0, 0)
    assert (project / "rayflake.lock").read_bytes() == before

    text = (project / "pyproject.toml").read_text()
    write_files(project, {"pyproject.toml": text.replace("variant.old", "variant.older")})
    assert (main(["lock", "--check", str(project)]), main(["lock", str(project)])) == (1, 0)
    assert variants_in_lock(project) == ["older"]


def test_a_table_is_merged_a_list_is_replaced_and_each_has_its_own_tag(project):
    old, new = (load_project(project, variant=name).settings for name in ("old", "new"))
    assert (old.environment, old.command) == ({"A": "1", "B": "3"}, ("b",))
    assert [each.tag_for("eks") for each in (load_project(project).settings, old, new)] == ["v1", "v1-old", "latest"]
    assert load_project(project, {"tag": None}, variant="old").settings.tag_for("eks") == "eks-old"


def test_a_manifest_takes_the_variants_table_and_its_own_last_push(project, capsys, monkeypatch):
    for variant, digit in (("old", "1"), (None, "2")):
        (own := load_project(project, variant=variant)).state.mkdir(parents=True, exist_ok=True)
        record_push(own, "eks", f"registry.example.com/a@sha256:{digit * 64}")
    monkeypatch.chdir(project)
    assert main(["manifest", "raycluster", "--variant", "old"]) == 0
    text = capsys.readouterr().out
    (group,) = next(yaml.safe_load_all(text))["spec"]["workerGroupSpecs"]
    assert (group["replicas"], "1" * 64 in text, "raycluster --variant old" in text) == (5, True, True)
    assert main(["manifest", "raycluster", "--variant", "new"]) == 1
    assert "no image was pushed" in capsys.readouterr().err


@pytest.mark.parametrize("command", ["plan", "lock", "fetch", "build", "upgrade"])
def test_a_variant_that_is_none_is_refused(project, refusal, command):
    assert "has no variant `olde`. Did you mean `old`?" in refusal(project, command, "--variant=olde")


@pytest.mark.parametrize(
    ("typed", "spec"),
    [
        ("libgl1", "libgl"),
        ("LibGL1", "libgl"),
        ("openjdk-8-jre-headless", "openjdk 8.*"),
        ("g++", "gxx"),
        ("libpq-devel", "libpq"),
        ("libgl-devel", "libgl-devel"),
        ("ninja-build >=1.11", "ninja >=1.11"),
        ("ffmpeg 7.*", "ffmpeg 7.*"),
    ],
)
def test_an_apt_name_stands_for_conda_forges(typed, spec):
    assert conda_spec(typed) == spec


def test_every_unknown_name_is_reported_and_only_a_near_one_is_offered():
    said = describe_unknown(["iputils", "ffmepg", "libfoo-dev"], {"imutils", "ffmpeg", "foo"}).splitlines()
    assert said[:3] == [
        "conda-forge has no package `iputils`.",
        "conda-forge has no package `ffmepg`. Did you mean `ffmpeg`?",
        "conda-forge has no package `libfoo-dev`. Did you mean `foo`?",
    ]
    assert "    [[tool.rayflake.step]]" in said
