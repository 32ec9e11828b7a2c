"""Which project a command means when it is given no folder."""

import json
import shutil
from pathlib import Path

import pytest

from rayflake.cli import main
from rayflake.model.project_folder import find_project_folder
from support.projects import write_files

SMALL = Path(__file__).parents[1] / "fixtures/small"


@pytest.mark.parametrize(
    ("files", "start", "found"),
    [
        ("a/pyproject.toml", "a/src/model", "a"),
        ("a/requirements.txt", "a/src", "a"),
        ("a/pyproject.toml a/member/pyproject.toml", "a/member/src", "a/member"),
        ("a/pyproject.toml a/docs/requirements.txt", "a/docs", "a/docs"),
        ("a/pyproject.toml a/docs/requirements.txt", "a/docs/source", "a"),
        ("a/requirements.txt a/docs/requirements.txt", "a/docs/source", "a"),
        ("a/pyproject.toml a/job/requirements.txt a/job/rayflake.lock", "a/job/src", "a/job"),
        ("a/pyproject.toml a/.git/HEAD", "a/src", "a"),
        ("a/pyproject.toml a/clone/.git/HEAD", "a/clone/src", "a/clone/src"),
        ("a/pyproject.toml a/submodule/.git", "a/submodule", "a/submodule"),
        ("home/requirements.txt", "home/notes", "home/notes"),
        ("home/pyproject.toml home/.git/HEAD", "home/src", "home"),
        ("shared/pyproject.toml", "shared/mine", "shared/mine"),
    ],
)
def test_the_search_goes_up_and_stops(tmp_path, monkeypatch, files, start, found):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    write_files(tmp_path, dict.fromkeys([*files.split(), ".git", f"{start}/file", "shared/file"], ""))
    (tmp_path / "shared").chmod(0o1777)
    assert find_project_folder(tmp_path / start) == tmp_path / found


@pytest.fixture
def inside(tmp_path, monkeypatch):
    shutil.copytree(SMALL, tmp_path / "small", copy_function=shutil.copyfile)
    (tmp_path / "small").chmod(0o755)
    (tmp_path / "small/src").mkdir()
    monkeypatch.chdir(tmp_path / "small/src")
    return tmp_path / "small"


def test_a_command_says_which_project_it_found(inside, capsys, monkeypatch):
    assert main(["plan", "--json"]) == 0
    below = capsys.readouterr()
    assert json.loads(below.out)["lock"] == "poetry.lock"
    assert below.err.startswith(f"Using the project in {inside}\n")
    monkeypatch.chdir(inside)
    assert main(["plan", "--json"]) == 0
    assert capsys.readouterr() == (below.out, below.err.partition("\n")[2])


@pytest.mark.parametrize("command", ["plan", "lock", "build", "fetch", "scan", "upgrade", "clean"])
def test_a_folder_that_is_given_means_that_folder(inside, capsys, command):
    assert main([command, "."]) == 1
    assert str(inside / "src") in capsys.readouterr().err


def test_scan_finds_the_project_unless_an_sbom_lies_here(inside, capsys):
    write_files(inside, {"rayflake-allowlist.toml": "[", "src/rayflake-allowlist.toml": "["})
    assert main(["scan"]) == 1
    assert f"{inside}/rayflake-allowlist.toml" in capsys.readouterr().err
    write_files(inside, {"src/sbom.spdx.json": "{}"})
    assert main(["scan"]) == 1
    assert f"{inside}/rayflake-allowlist.toml" not in capsys.readouterr().err
