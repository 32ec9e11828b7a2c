"""What earlier releases wrote opens whole. bd4b61a wrote released/trainer, and bac1886 released/pip and released/uv."""

import json

import pytest
from msgspec import structs

from rayflake.cli import main
from rayflake.locks import record
from rayflake.model.project import load_project
from rayflake.plan.planner import make_plan
from support.nix import FIXTURES, copy_of
from support.projects import state_of

RELEASED = FIXTURES / "released"
STORED = {
    RELEASED / "trainer": 1,
    RELEASED / "pip": 2,
    RELEASED / "uv": 2,
    FIXTURES / "workbench": 2,
}


def values_in(value):
    if isinstance(value, dict | list):
        return {each for item in (value.values() if isinstance(value, dict) else value) for each in values_in(item)}
    return {value} if isinstance(value, str) else set()


@pytest.mark.parametrize("folder", STORED, ids=lambda folder: folder.name)
def test_the_newest_format_holds_every_pin_of_an_earlier_one(folder, tmp_path):
    stored = json.loads((folder / "rayflake.lock").read_bytes())
    assert stored["version"] == STORED[folder]
    opened = record.read(folder / "rayflake.lock")
    (tmp_path / "new").write_bytes(opened.render())
    assert record.read(tmp_path / "new") == opened
    # The rest of `python` was a copy of what the project's own files say.
    python = stored.pop("python", {})
    kept = [stored, python["packages"] if "requirements" in python else []]
    assert values_in(kept) <= values_in(json.loads(opened.render()))


@pytest.mark.parametrize("name", ["pip", "uv"])
def test_a_stored_lock_gives_the_plan_that_it_gave(name):
    plan = make_plan(load_project(RELEASED / name))
    lines = [
        " ".join(
            [each.name, each.version, *(f"{t.name}={t.version}" for t in (each.build.requires if each.build else ()))]
        )
        for each in plan.packages + plan.own
    ]
    assert [plan.pins, *lines] == (RELEASED / f"{name}-plan.txt").read_text().splitlines()


@pytest.mark.parametrize("name", ["trainer", "pip", "uv"])
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_it_is_current_with_either_line_end(name, line_end, tmp_path):
    folder = copy_of(RELEASED / name, tmp_path / name)
    for file in (file for file in folder.rglob("*") if file.is_file()):
        file.write_bytes(file.read_bytes().replace(b"\n", line_end))
    before = state_of(folder)
    assert main(["lock", "--check", str(folder)]) == 0
    assert state_of(folder) == before


def test_lock_adds_what_every_image_has_and_moves_no_pin(tmp_path):
    folder = copy_of(RELEASED / "uv", tmp_path / "uv")
    old = record.read(folder / "rayflake.lock")
    assert main(["lock", str(folder)]) == 0
    new = record.read(folder / "rayflake.lock")
    assert {"libgl", "libglib", "xorg-libxrender"} <= {each.name for each in set(new.packages) - set(old.packages)}
    assert set(old.packages) <= set(new.packages)
    assert structs.replace(new, packages=()) == structs.replace(old, packages=())

    lock = folder / "rayflake.lock"
    lock.write_bytes(lock.read_bytes().replace(b"\n", b"\r\n"))
    before = state_of(folder)
    assert main(["lock", str(folder)]) == 0
    assert state_of(folder) == before
