"""A project may want any release of uv, and its lock may be of a newer one."""

import os
import shutil
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from uv import find_uv_bin

from rayflake.flake import FLAKE
from rayflake.locks.uv.release import own_version, uv_for
from rayflake.model.project import load_project
from support.projects import make_wheel, write_files
from support.uv_projects import uv_locked, with_uv


def stand_in(version):
    return f"#!{shutil.which('sh')}\necho uv {version}\n"


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    write_files(tmp_path, {"bin/uv": stand_in("0.7.1")})
    (tmp_path / "bin/uv").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    make_wheel(tmp_path / "app/wheels", "six", "1", {"six.py": ""})
    return uv_locked(tmp_path / "app", ["six"])


def requiring(project, bounds):
    return with_uv(project, ["six"], uv=f'required-version = "{bounds}"')


def test_the_cli_stands_beside_any_later_uv():
    stated = tomllib.loads((FLAKE / "pyproject.toml").read_text())["project"]["dependencies"]
    assert "1.0" in next(each for each in map(Requirement, stated) if each.name == "uv").specifier


def test_the_users_uv_runs_only_if_it_fits(project, plan, tmp_path):
    assert uv_for(load_project(requiring(project, "0.7.1"))) == str(tmp_path / "bin/uv")
    # That one could not export the lock.
    assert plan(project)["wheels"]["six"] == "1"
    assert uv_for(load_project(requiring(project, f">={own_version()}"))) == find_uv_bin()
    assert plan(project)["wheels"]["six"] == "1"


def test_one_that_neither_has_comes_from_the_users_index_once(project, tmp_path, monkeypatch):
    wheel = make_wheel(tmp_path / "index", "uv", "0.8.2", {"uv-0.8.2.data/scripts/uv": stand_in("0.8.2")})
    monkeypatch.setenv("UV_FIND_LINKS", str(wheel.parent))
    first = uv_for(load_project(requiring(project, ">=0.8, <0.9")))
    assert Path(first).read_text() == stand_in("0.8.2")
    wheel.unlink()
    assert uv_for(load_project(project)) == first


@pytest.mark.parametrize(("bounds", "words"), [(">=99", "Put one that fits on PATH"), ("new", "is no range")])
def test_a_requirement_that_cannot_be_met_is_named(project, refusal, bounds, words):
    error = refusal(requiring(project, bounds), "plan")
    assert "`required-version`" in error
    assert words in error


@pytest.mark.parametrize("command", ["plan", "lock"])
@pytest.mark.parametrize("rest", ["", "requires-python = 3\n"], ids=["of the same form", "of another form"])
def test_a_lock_of_a_newer_format_is_to_be_kept(project, refusal, command, rest, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    lock = project / "uv.lock"
    lock.write_text("version = 2\n" + (rest or lock.read_text().partition("\n")[2]))
    error = refusal(project, command)
    assert "has format 2, which is newer" in error
    assert "delete" not in error
    assert "remove" not in error
