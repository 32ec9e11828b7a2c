"""Finding a project's virtual environments. tests/e2e/test_uv_run.py lets real tools loose on them."""

import os
import shutil
import sys
import time

import pytest

from rayflake.run import host_environments
from rayflake.run.additions import Mount
from rayflake.run.host_environments import MOST_SUBFOLDERS, find_environments, shields
from rayflake_core.errors import UserError
from support.process import run
from support.projects import write_files


@pytest.fixture
def project(tmp_path):
    return write_files(tmp_path / "project", {".venv/pyvenv.cfg": "", "data/train/1.jpg": ""})


@pytest.fixture
def listed(monkeypatch):
    """The folders that were read. Every change counts as long past."""
    paths, scandir = [], os.scandir
    monkeypatch.setattr(host_environments, "_SETTLED_NS", -(10**12))
    monkeypatch.setattr(os, "scandir", lambda path: paths.append(path) or scandir(path))
    return paths


def found(project):
    return [str(each) for each in find_environments(project, project.with_name("memory"))]


def test_any_name_at_any_depth_is_found_and_no_link_is_followed(project):
    odd = os.fsdecode(b"caf\xe9")
    write_files(project, {"a/b/c/d/e/py 3/pyvenv.cfg": "", f"{odd}/conda-meta/history": "", ".venv/x/pyvenv.cfg": ""})
    (project / "loop").symlink_to(project)
    assert found(project) == found(project) == [".venv", "a/b/c/d/e/py 3", odd]


def test_only_a_changed_folder_is_read_again(project, listed):
    assert found(project) == [".venv"]
    listed.clear()
    assert (found(project), listed) == ([".venv"], [])
    before = (project / "data/train").stat()
    while (project / "data/train").stat().st_ctime_ns == before.st_ctime_ns:
        write_files(project, {"data/train/env/pyvenv.cfg": ""})
        os.utime(project / "data/train", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (found(project), listed) == ([".venv", "data/train/env"], [f"{project}/./data/train"])
    shutil.rmtree(project / ".venv")
    assert found(project) == ["data/train/env"]


def test_a_data_set_with_a_folder_for_each_sample_is_not_entered(project, listed):
    for number in range(MOST_SUBFOLDERS + 1):
        (project / f"data/train/{number}").mkdir()
    assert (found(project), len(listed)) == ([".venv"], 3)


@pytest.mark.parametrize("content", ["", "[]", '{".": 1}', '{".": [1]}'])
def test_a_damaged_memory_is_passed_over(project, content):
    project.with_name("memory").write_text(content)
    assert found(project) == [".venv"]


def test_a_project_that_is_an_environment_itself_stays_in_sight(project, tmp_path):
    write_files(project, {"pyvenv.cfg": "", "bin/python": ""})
    parts = [Mount(project / part, f"/workspace/{part}", read_only=True) for part in ("pyvenv.cfg", "bin")]
    assert shields(project, [], tmp_path) == [*parts, Mount(tmp_path / "empty", "/workspace/.venv", read_only=True)]


def test_a_volume_may_take_an_environments_place_but_not_lie_in_it(project, tmp_path):
    assert shields(project, [Mount(project / "data", "/workspace/.venv")], tmp_path) == []
    with pytest.raises(UserError, match=r"/workspace/\.venv/lib is in a virtual environment"):
        shields(project, [Mount(tmp_path, "/workspace/.venv/lib")], tmp_path)


def test_an_environment_in_a_volume_is_read_only_unless_it_is_a_volume_itself(tmp_path):
    (project := tmp_path / "project").mkdir()
    other = write_files(tmp_path / "other", {"a/.venv/pyvenv.cfg": "", "conda/conda-meta/history": "", "b/c.txt": ""})
    venv, conda = (Mount(other / name, f"/mnt/{name}", read_only=True) for name in ("a/.venv", "conda"))
    volume = Mount(other, "/mnt")
    assert shields(project, [volume, Mount(other / "b/c.txt", "/c.txt")], tmp_path) == [venv, conda]
    assert shields(project, [volume, Mount(venv.source, venv.target)], tmp_path) == [conda]
    assert shields(project, [Mount(other, "/mnt", read_only=True)], tmp_path) == []


def test_a_link_to_an_environment_comes_back_after_the_container(tmp_path):
    environment = write_files(tmp_path / "environment", {"pyvenv.cfg": ""})
    (project := tmp_path / "project").mkdir()
    for name, target in {".venv": "../environment", "moved": environment, "data": tmp_path}.items():
        (project / name).symlink_to(target)
    # A stand-in for the engine, whose container removes the links and takes the place of one.
    engine = tmp_path / "engine"
    engine.write_text('#!/bin/sh\n[ "$1" = rm ] || { rm .venv moved data; echo new > moved; }\n')
    engine.chmod(0o755)
    script = f"""
import pathlib, types
from rayflake.run import host_environments, launch
links = host_environments.links_to_environments(pathlib.Path.cwd())
launch.launch(types.SimpleNamespace(program={str(engine)!r}), [], {{}}, links)
"""
    run(sys.executable, "-c", script, cwd=project, env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)})
    deadline = time.monotonic() + 30
    while not (project / ".venv").is_symlink() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert str((project / ".venv").readlink()) == "../environment"
    assert ((project / "moved").read_text(), (project / "data").is_symlink()) == ("new\n", False)
