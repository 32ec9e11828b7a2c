"""The `workbench` setting's lock, with the real uv and small wheels that borrow the packages' names."""

import json
import shutil
import subprocess

import pytest

from rayflake.cli import main
from support.indexes import asking_for, write_pages
from support.projects import make_wheel, write_files
from support.uv_projects import uv_locked, with_uv
from support.web import serving_folder

ON = "[tool.rayflake]\nworkbench = true"
ALWAYS = {"ipywidgets": "8", "jupyter-server-proxy": "4.2", "jupyterlab": "4.0"}


@pytest.fixture
def project(tmp_path):
    wheels = tmp_path / "project/wheels"
    for name, version, requires in (
        ("jupyterlab", "4.0", ["tornado", "protobuf>=4"]),
        ("ipywidgets", "8", []),
        ("jupyter_server_proxy", "4.2", []),
        ("tensorboard", "1", ["protobuf>=4"]),
        ("tensorboard", "2", ["protobuf>=6"]),
        *(("protobuf", version, []) for version in "3456"),
        *(("tornado", version, []) for version in "56"),
    ):
        make_wheel(wheels, name, version, {}, requires=requires)
    return wheels.parent


def layer(report):
    return {each["name"]: each["version"] for each in report["packages"] if each["layer"] == "workbench"}


def lock(project, *options):
    assert main(["lock", str(project), *options]) == 0


def test_it_fits_around_the_projects_pins_and_changes_no_other_layer(project, plan, refusal):
    lock(with_uv(project, ["protobuf==5"]))
    without, own_lock = plan(project), (with_uv(project, ["protobuf==5"]) / "uv.lock").read_bytes()
    assert "`workbench` is new" in refusal(with_uv(project, ["protobuf==5"], ON))

    lock(project)
    report = plan(project)
    assert layer(report) == ALWAYS | {"tensorboard": "1", "tornado": "6"}
    assert [each for each in report["packages"] if each["layer"] != "workbench"] == without["packages"]
    assert (project / "uv.lock").read_bytes() == own_lock

    assert plan(with_uv(project, ["protobuf==5"])) == without
    lock(project)
    assert "workbench" not in json.loads((project / "rayflake.lock").read_bytes())


@pytest.mark.parametrize(
    ("dependencies", "then"),
    [
        (["protobuf==4"], {"tensorboard": "1", "tornado": "6"}),
        ([], {"tensorboard": "1", "tornado": "6", "protobuf": "6"}),
        (["protobuf==5", "tornado==5"], {"tensorboard": "1"}),
    ],
    ids=["moved", "dropped", "taken-over"],
)
def test_a_change_to_a_shared_package_needs_a_lock(dependencies, then, project, plan, refusal):
    lock(with_uv(project, ["protobuf==5"], ON))
    assert "Run `rayflake lock`" in refusal(uv_locked(project, dependencies, ON), "plan")
    lock(project)
    assert layer(plan(project)) == ALWAYS | then


def test_its_pins_stay_until_they_are_named(project, plan, capsys):
    lock(with_uv(project, ["protobuf==5"], ON))
    lock(with_uv(project, ["protobuf==6"], ON))
    assert layer(plan(project))["tensorboard"] == "1"
    lock(project, "--update", "TensorBoard")
    assert capsys.readouterr().out == "tensorboard (workbench): 1 -> 2\n"


def test_a_pin_that_it_cannot_live_with_is_named_and_no_file_changes(project, refusal):
    lock(with_uv(project, ["protobuf==3"]))
    message = refusal(with_uv(project, ["protobuf==3"], ON), "lock")
    assert "do not fit the project's pins" in message
    assert "protobuf>=4" in message


def test_a_python_package_among_the_native_ones_keeps_its_place_and_version(project, plan, refusal):
    lock(with_uv(project, [], ON))
    record = json.loads((project / "rayflake.lock").read_bytes())
    record["packages"].append(record["packages"][0] | {"name": "protobuf", "version": "5", "depends": ["python"]})
    (project / "rayflake.lock").write_text(json.dumps(record))
    assert "Run `rayflake lock`" in refusal(project, "plan")
    lock(project)
    assert layer(plan(project)) == ALWAYS | {"tensorboard": "1", "tornado": "6"}


@pytest.mark.parametrize("kind", ["requirements", "uv"])
def test_no_command_line_shows_an_indexs_password(kind, project, tmp_path, monkeypatch):
    monkeypatch.delenv("UV_OFFLINE")
    for wheel in (project / "wheels").iterdir():
        (folder := tmp_path / "site" / wheel.name.partition("-")[0].replace("_", "-")).mkdir(
            parents=True, exist_ok=True
        )
        shutil.copy(wheel, folder)
    commands, run = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda command, **more: commands.append(command) or run(command, **more))
    with serving_folder(write_pages(tmp_path / "site"), asking_for("me", "hunter2")) as site:
        index = site.replace("://", "://me:hunter2@")
        if kind == "uv":
            text = f'[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.10"\n{ON}\n[tool.uv]\n'
            text += (
                f'sources.jupyterlab.index = "own"\n[[tool.uv.index]]\nname = "own"\nurl = "{index}"\ndefault = true'
            )
            write_files(project, {"pyproject.toml": text})
        else:
            write_files(project, {"pyproject.toml": ON, "requirements.txt": f"--index-url {index}\ntornado"})
        lock(project)
    assert "jupyterlab" in (project / "rayflake.lock").read_text()
    assert "compile" in str(commands)
    assert "hunter2" not in str(commands)
