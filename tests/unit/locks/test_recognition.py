"""A project is known again by its files, and never once a file that its plan follows from has changed."""

import os
import sys
from pathlib import Path

import pytest

from rayflake.cli import main
from rayflake.image import recognition
from rayflake.image.recognition import Recognition
from rayflake.model.project import load_project
from rayflake.plan.planner import plan_as_far_as_possible
from rayflake.plan.text import outline_with_notes
from support.nix import FIXTURES, copy_of
from support.projects import make_wheel, write_files
from support.uv_projects import uv_lock, with_uv

LIBRARY = """
    [project]
    name = "{}"
    version = "1"
    [build-system]
    requires = ["hatchling"]
    build-backend = "hatchling.build"
"""
opened = []
sys.addaudithook(lambda event, arguments: opened[-1].append(arguments[0]) if opened and event == "open" else None)


@pytest.fixture(autouse=True)
def exact_clock(monkeypatch):
    monkeypatch.setattr(recognition, "_TICK_NS", 0)


def workspace(top):
    make_wheel(top / "wheels", "alpha", "1", {"alpha.py": ""})
    write_files(top, {"libs/one/pyproject.toml": LIBRARY.format("one"), ".python-version": "3.12"})
    sources = 'workspace.members = ["libs/*"]\nsources.one.workspace = true'
    return uv_lock(with_uv(top, ["alpha", "one"], uv=sources))


def member(top):
    return workspace(top) / "libs/one"


def requirements(top):
    wheel = make_wheel(top / "wheels", "alpha", "1", {"alpha.py": ""})
    write_files(top, {"requirements.txt": "-r lists/more.in", "lists/more.in": f"./wheels/{wheel.name}"})
    assert main(["lock", str(top)]) == 0
    return top


def poetry(top):
    return copy_of(FIXTURES / "small", top)


def remember(folder):
    """Returns the project's files that the planner itself opened."""
    knowing = Recognition(project := load_project(folder))
    opened.append([])
    try:
        planning = plan_as_far_as_possible(project)
    finally:
        files = opened.pop()
    knowing.record(planning, outline_with_notes(planning))
    return {Path(os.fsdecode(file)).resolve() for file in files if not isinstance(file, int)}


def is_known(folder):
    return Recognition(load_project(folder)).in_project() is not None


@pytest.mark.parametrize("make", [workspace, member, requirements, poetry])
def test_each_file_that_the_planner_opens_is_a_witness_and_the_code_is_none(make, tmp_path):
    folder = make(top := tmp_path / "project")
    files = {file for file in remember(folder) if file.is_relative_to(top) and file.is_file()}
    assert files
    assert is_known(write_files(folder, {"train.py": "# edited"}))
    copy = copy_of(top, tmp_path / "copy") / folder.relative_to(top)
    assert not is_known(copy)
    write_files(copy, {".rayflake/outline.json": (folder / ".rayflake/outline.json").read_text()})
    assert is_known(copy)
    for file in files:
        content = file.read_bytes()
        file.write_bytes(content + b"\n")
        assert not is_known(folder), file
        file.write_bytes(content)
    assert is_known(folder)


@pytest.mark.parametrize(
    "name", ["libs/two/pyproject.toml", "libs/one/setup.py", "uv.toml", "poetry.lock", "rayflake.lock"]
)
def test_a_new_file_that_uv_or_the_planner_would_look_for_counts(name, tmp_path):
    remember(folder := workspace(tmp_path))
    assert not is_known(write_files(folder, {name: ""}))


def test_a_link_to_an_editable_package_that_leads_elsewhere_counts(tmp_path):
    write_files(tmp_path, {f"{name}/pyproject.toml": LIBRARY.format("one") for name in ("v1", "v2")})
    (tmp_path / "wheels").mkdir()
    (link := tmp_path / "one").symlink_to("v1")
    remember(uv_lock(with_uv(tmp_path, ["one"], uv='sources.one = { path = "one", editable = true }')))
    assert is_known(tmp_path)
    link.unlink()
    link.symlink_to("v2")
    assert not is_known(tmp_path)


def test_requirements_with_a_variable_are_planned_each_time(tmp_path, monkeypatch):
    folder = requirements(tmp_path)
    monkeypatch.setenv("LIST", "more.in")
    assert main(["lock", str(write_files(folder, {"requirements.txt": "-r lists/${LIST}"}))]) == 0
    remember(folder)
    assert not is_known(folder)


def test_a_plan_whose_lock_was_touched_meanwhile_is_not_recorded(tmp_path, monkeypatch):
    knowing = Recognition(project := load_project(workspace(tmp_path)))
    planning = plan_as_far_as_possible(project)
    (tmp_path / "uv.lock").touch()
    assert knowing.record(planning, outline_with_notes(planning)) is None
