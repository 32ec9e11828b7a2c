"""A Mac's disk ignores a name's case, and may keep its accents apart. The image is that of a clone on Linux."""

import os
import unicodedata
from pathlib import Path

import pytest

from rayflake import files
from rayflake.model.project import load_project
from rayflake.plan.code import repository
from rayflake.plan.code.git_ignores import GitIgnores
from rayflake.plan.code.select import Usual, select_files
from rayflake.plan.inputs import read_inputs
from rayflake.plan.outline import outline_of
from rayflake.plan.planner import make_plan
from support.projects import commit_all, git, write_files


def folded(name):
    return unicodedata.normalize("NFC", name).lower()


@pytest.fixture
def as_on_a_mac(monkeypatch, tmp_path):
    """A stand-in for its disk: below the test's folder, any spelling of a name leads to the file."""

    def on_disk(path, listdir=os.listdir):
        if isinstance(path, int) or not Path(path).is_relative_to(tmp_path):
            return path
        place = tmp_path
        for name in Path(path).relative_to(tmp_path).parts:
            held = listdir(place) if os.access(f"{place}/.", os.F_OK) else []
            place /= next((each for each in held if folded(each) == folded(name)), name)
        return place

    for real in (os.stat, os.lstat, os.open, os.scandir, os.listdir):
        monkeypatch.setattr(os, real.__name__, lambda path, *a, real=real, **k: real(on_disk(path), *a, **k))


def test_a_file_has_the_name_that_git_tracks_it_under(tmp_path, as_on_a_mac):
    tracked = ["Data/rows.csv", "Utils.py", "café.txt"]
    top = commit_all(write_files(tmp_path / "p", dict.fromkeys(tracked, "")))
    git(top, "config", "core.ignoreCase", "true")
    for name in ("Data", "Utils.py", "café.txt"):
        (top / name).rename(top / unicodedata.normalize("NFD", name.lower()))
    view = GitIgnores(top)
    assert select_files(top, [], [], ignores=[view], usual=Usual(view, ["*.py"])).files == tracked


@pytest.mark.parametrize("has_git", [True, False])
@pytest.mark.parametrize("ignores_case", ["true", "false"])
def test_ignore_files_hold_in_any_case_where_they_do_for_git(tmp_path, ignores_case, has_git, monkeypatch):
    ignored = {".gitignore": "Local.py\n*.CKPT\nruns/", "mine": "notes*"}
    top = commit_all(write_files(tmp_path, ignored))
    write_files(top, dict.fromkeys(["local.py", "a.ckpt", "Runs/a.py", "NOTES.py", "notes.sh", "train.py"], ""))
    git(top, "config", "core.ignoreCase", ignores_case)
    git(top, "config", "core.excludesFile", str(top / "mine"))
    expected = git(top, "ls-files", "--cached", "--others", "--exclude-standard").stdout.split()
    if not has_git:
        monkeypatch.setattr(repository, "ask_git", lambda *_: None)
    assert select_files(top, ["**"], [], ignores=[GitIgnores(top)]).files == sorted(expected)


def test_a_class_that_is_named_as_its_module_is_no_missing_module(tmp_path, as_on_a_mac):
    settings = {"pyproject.toml": '[tool.rayflake]\nexclude = ["net/old.py"]', "pylock.toml": 'lock-version = "1.0"'}
    code = {"net/__init__.py": "", "net/model.py": "", "net/old.py": "", "train.py": "from net import Model, old"}
    project = load_project(write_files(tmp_path / "p", settings | code))
    inputs = read_inputs(project, outline_of(make_plan(project), [], None), tmp_path / "copies")
    assert [each.id for each in inputs.findings] == ["import:net/old.py"]


def test_a_descriptor_is_known_where_it_is_no_link(tmp_path, monkeypatch):
    """A stand-in for a Mac's /dev, where stdout leads to fd/1."""
    monkeypatch.setattr(files, "_DESCRIPTORS", tmp_path / "fd")
    with (tmp_path / "log").open("wb") as log:
        write_files(tmp_path, {f"fd/{log.fileno()}": ""})
        (tmp_path / "stdout").symlink_to(f"fd/{log.fileno()}")
        files.write_atomically(tmp_path / "stdout", b"sbom")
    assert (tmp_path / "log").read_bytes() == b"sbom"
