"""A job is told its commit and its image's digest."""

import shlex
import subprocess

import pytest
import yaml

from rayflake.deploy.last_push import record_push
from rayflake.image.build import building
from rayflake.model.project import load_project
from rayflake.supply_chain.release.commit import commit_of
from support.manifests import manifest_text
from support.projects import commit_all, git, write_files

DIGEST = "sha256:" + "0f" * 32
IMAGE = f"registry.example.com/trainer@{DIGEST}"
FILES = {"pyproject.toml": "[tool.rayflake]", "pylock.toml": 'lock-version = "1.0"', "train.py": ""}


def head_of(folder):
    return git(folder, "rev-parse", "HEAD").stdout.strip()


def told(text):
    cluster = yaml.safe_load(text)["spec"]
    cluster = cluster.get("rayClusterSpec", cluster)
    pods = [each["template"]["spec"] for each in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"])]
    head, worker = (
        {each["name"]: each.get("value") for each in pod["containers"][0].get("env", ()) if "RAYFLAKE" in each["name"]}
        for pod in pods
    )
    assert head == worker
    return head


@pytest.fixture
def pushed(tmp_path, monkeypatch):
    folder = commit_all(write_files(tmp_path / "project", FILES))
    monkeypatch.chdir(folder)
    with building(project := load_project(folder), "eks") as build:
        record_push(project, "eks", IMAGE, made_from=build.made_from)
    return folder


def test_a_rayjob_of_the_last_push_has_both_and_its_header_writes_it_again(pushed):
    text = manifest_text("rayjob", "--entrypoint=true", "--env=A=b")
    assert told(text) == {"RAYFLAKE_COMMIT": head_of(pushed), "RAYFLAKE_DIGEST": DIGEST}
    (pushed / "job.yaml").write_text(text)
    assert manifest_text("rayjob", "--entrypoint=true", "--env=A=b") == text
    git(pushed, "commit", "--allow-empty", "--message=later")
    assert manifest_text(*shlex.split(text.splitlines()[1])[3:]) == text


@pytest.mark.parametrize(
    ("arguments", "variables"),
    [
        (["rayjob", f"--image={IMAGE}"], {"RAYFLAKE_DIGEST": DIGEST}),
        (["rayjob", "--image=trainer:1"], {}),
        (["rayjob", "--env=RAYFLAKE_COMMIT=mine"], {"RAYFLAKE_COMMIT": "mine", "RAYFLAKE_DIGEST": DIGEST}),
        (["raycluster"], {}),
    ],
)
def test_a_manifest_says_only_what_holds_for_every_job_of_it(pushed, arguments, variables):
    assert told(manifest_text(*arguments)) == variables


def test_the_commit_is_dirty_for_a_change_in_the_project_and_not_beside_it(tmp_path):
    top = commit_all(write_files(tmp_path, {"p/train.py": "", "other.py": "", ".gitignore": "*.log"}))
    write_files(top, {"other.py": "edited", "p/run.log": ""})
    assert commit_of(top / "p") == head_of(top)
    git(top, "mv", "p/train.py", "p/fit.py")
    assert commit_of(top / "p") == f"{head_of(top)}-dirty"


@pytest.mark.parametrize("place", ["p", "code/p"])
def test_a_repository_that_ignores_the_project_gives_it_no_commit(tmp_path, place):
    home = commit_all(write_files(tmp_path, {".gitignore": "*\n!.gitignore", f"{place}/train.py": ""}))
    assert commit_of(home / place) is None


def test_a_hooks_variables_do_not_lead_to_another_repository(tmp_path, monkeypatch):
    ours, other = (commit_all(write_files(tmp_path / name, {name: ""})) for name in ("ours", "other"))
    head = head_of(ours)
    monkeypatch.setenv("GIT_DIR", str(other / ".git"))
    assert subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ours, text=True).strip() != head
    assert commit_of(ours) == head
