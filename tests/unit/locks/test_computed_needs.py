"""Locks with a package whose backend computes its dependencies. That backend is a small one in the package's folder."""

import pytest

from rayflake.cli import main
from support.projects import make_wheel, write_files
from support.uv_projects import with_uv

# Like setuptools, it leaves its metadata beside the source.
BACKEND = """
from pathlib import Path

def prepare_metadata_for_build_wheel(out, config_settings=None):
    name, needs = Path.cwd().name, Path("needs").read_text().splitlines()
    text = f"Metadata-Version: 2.1\\nName: {name}\\nVersion: 1\\n" + "".join(f"Requires-Dist: {n}\\n" for n in needs)
    for file in (Path(f"{name}.egg-info/PKG-INFO"), Path(out, f"{name}-1.dist-info/METADATA")):
        file.parent.mkdir(exist_ok=True)
        file.write_text(text)
    return f"{name}-1.dist-info"

prepare_metadata_for_build_editable = prepare_metadata_for_build_wheel
"""
SYSTEM = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
UNINSTALLED = "[tool.uv]\npackage = false\n"


def head(name):
    return f'[project]\nname = "{name}"\nversion = "1"\nrequires-python = ">=3.10"\n'


def computing(folder, needs="", more=""):
    text = f'{head(folder.name)}dynamic = ["dependencies"]\n{SYSTEM}{more}'
    return write_files(folder, {"pyproject.toml": text, "backend.py": BACKEND, "needs": needs})


@pytest.fixture
def workspace(tmp_path):
    for name in ("alpha", "beta"):
        make_wheel(tmp_path / "top/wheels", name, "1", {})
    return with_uv(tmp_path / "top", [], uv='workspace.members = ["parts/*"]')


def test_lock_asks_again_about_a_project_that_is_not_installed(workspace, plan, monkeypatch, capsys):
    monkeypatch.delenv("UV_OFFLINE")
    project = computing(workspace / "parts/part", more=UNINSTALLED)
    assert main(["lock", str(project)]) == main(["lock", "--check", str(project)]) == 0
    write_files(project, {"needs": "alpha"})
    assert main(["lock", "--check", str(project)]) == 1
    assert "uv.lock is stale: the dependencies of part have changed" in capsys.readouterr().err
    assert main(["lock", str(project)]) == 0
    assert plan(project)["wheels"] == {"alpha": "1"}
