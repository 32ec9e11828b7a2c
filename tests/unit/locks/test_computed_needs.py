"""Locks with a package whose backend computes its dependencies. That backend is a small one in the package's folder."""

import pytest
from poetry.inspection.info import get_pep517_metadata

from rayflake.cli import main
from rayflake.model.project import load_project
from rayflake.plan.planner import plan_as_far_as_possible
from support.projects import make_wheel, write_files
from support.uv_projects import uv_lock, with_uv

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


PART = (
    'dependencies = ["alpha", "plain>=5", "lib>=5", "part[fast]"]\noptional-dependencies = { fast = [], slow = [] }\n'
)
PART += "[dependency-groups]\ntrain = []\n[tool.uv.sources]\nplain.workspace = true\nlib.workspace = true\n"
PART += '[tool.rayflake]\nextras = ["fast"]\ngroups = ["main", "train"]\n'


@pytest.mark.parametrize(
    ("member", "edit", "unmet"),
    [
        ("part", ('"alpha"', '"alpha", "beta"'), "beta"),
        ("part", ('"alpha"', '"alpha>1"'), "alpha>1"),
        ("part", ("fast = []", 'fast = ["beta"]'), "beta"),
        ("part", ("train = []", 'train = ["beta"]'), "beta"),
        ("lib", ("dependencies = []", 'dependencies = ["beta"]'), "beta"),
        ("part", ("slow = []", 'slow = ["beta"]'), None),
        ("part", ('"alpha"', '"alpha", "beta; os_name == \'nt\'"'), None),
    ],
)
def test_one_member_that_computes_hides_no_stated_dependency_of_another(member, edit, unmet, workspace, capsys):
    computing(workspace / "parts/a")
    members = {"part": PART, "plain": ""}
    members["lib"] = 'dependencies = []\n[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"'
    uv_lock(write_files(workspace, {f"parts/{name}/pyproject.toml": head(name) + members[name] for name in members}))
    write_files(workspace, {f"parts/{member}/pyproject.toml": head(member) + members[member].replace(*edit)})
    assert main(["plan", str(workspace / "parts/part")]) == bool(unmet)
    assert (f"uv.lock is stale: {member} asks for {unmet}," in capsys.readouterr().err) == bool(unmet)


def test_a_plan_reads_the_file_that_setuptools_takes_the_dependencies_from(workspace, plan, refusal):
    dynamic = 'dynamic = ["dependencies"]\n[tool.setuptools.dynamic]\ndependencies.file = "deps.in"'
    project = write_files(workspace / "parts/part", {"pyproject.toml": f'{head("part")}dependencies = ["alpha"]'})
    uv_lock(workspace)
    write_files(project, {"pyproject.toml": head("part") + dynamic, "deps.in": "# Pins\n\nalpha==1  # for now\n"})
    assert plan(project)["wheels"] == {"alpha": "1"}
    assert project / "deps.in" in plan_as_far_as_possible(load_project(project)).lock.places
    assert "uv.lock is stale: part asks for beta," in refusal(write_files(project, {"deps.in": "alpha\nbeta"}), "plan")


@pytest.mark.parametrize("needs", ["gamma @ {gamma}", "beta"])
def test_poetry_does_not_take_a_folders_needs_from_what_its_last_build_left(needs, tmp_path, plan, capsys):
    def lock(*options):
        # Each command is a process of its own.
        get_pep517_metadata.cache_clear()
        return main(["lock", str(tmp_path), *options])

    alpha, beta, gamma = (make_wheel(tmp_path / "wheels", name, "1", {}) for name in ("alpha", "beta", "gamma"))
    computing(tmp_path / "lib", first := f"alpha @ {alpha.as_uri()}")
    top = '[tool.poetry]\npackage-mode = false\ndependencies = { python = "^3.11", lib.path = "lib" }\n'
    write_files(tmp_path, {"pyproject.toml": f'{top}group.dev.dependencies.beta.path = "wheels/{beta.name}"'})
    assert lock() == 0
    write_files(tmp_path, {"lib/needs": f"{first}\n{needs.format(gamma=gamma.as_uri())}"})
    assert lock("--check") == 1
    assert "poetry.lock is stale: the dependencies of lib have changed" in capsys.readouterr().err
    assert lock() == 0
    assert plan(tmp_path)["wheels"].keys() == {"alpha", "lib", needs.split()[0]}
