"""A requirements file beside a package means both. tests/e2e/test_own_backend.py has those with a setup.py."""

import pytest

from rayflake.cli import main
from rayflake.locks.choose import choose_lock
from rayflake.locks.record import NO_RECORD
from rayflake.model.project import load_project
from rayflake.plan.planner import make_plan
from support.projects import make_wheel, write_files

STATED = '[project]\nname = "app"\nversion = "1"\ndependencies = ["beta"]\noptional-dependencies.fast = ["gamma"]\n'
BACKEND = '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'
LINES = "--no-index\n--find-links wheels\nalpha\n"


@pytest.fixture
def project(tmp_path):
    for name in ("alpha", "beta", "gamma"):
        make_wheel(tmp_path / "project/wheels", name, "1", {})
    files = {"requirements.txt": LINES, "pyproject.toml": STATED + BACKEND, "app/__init__.py": ""}
    return write_files(tmp_path / "project", files)


def locked(project):
    assert main(["lock", str(project)]) == 0
    plan = make_plan(load_project(project))
    return [own.name for own in plan.own], [each.name for each in plan.packages]


def with_extras(project, extra):
    return write_files(project, {"pyproject.toml": f'{STATED}{BACKEND}[tool.rayflake]\nextras = ["{extra}"]\n'})


@pytest.mark.parametrize("line", ["", "-e .", "."])
def test_the_project_is_installed_once_whether_or_not_the_file_names_it(project, line):
    assert locked(write_files(project, {"requirements.txt": LINES + line})) == (["app"], ["alpha", "beta"])


def test_extras_are_the_projects_and_make_the_lock_stale(project, refusal):
    locked(project)
    assert "has changed since it was locked" in refusal(with_extras(project, "Fast"), "lock", "--check")
    assert locked(project) == (["app"], ["alpha", "beta", "gamma"])


def test_an_extra_that_the_project_lacks_is_refused(project, refusal):
    assert "`extras` names `quick`" in refusal(with_extras(project, "quick"), "lock")


def test_a_lock_without_the_project_is_stale_unless_it_is_no_package(project, refusal):
    plain = STATED.replace('["beta"]', "[]") + BACKEND
    assert locked(write_files(project, {"pyproject.toml": plain + "[tool.uv]\npackage = false"})) == ([], ["alpha"])
    assert "without the project's own package" in refusal(write_files(project, {"pyproject.toml": plain}))


@pytest.mark.parametrize(
    ("files", "lock", "is_package"),
    [
        ({"setup.py": "from setuptools import setup"}, "setup.py", True),
        ({"setup.cfg": "", "pyproject.toml": BACKEND}, "setup.py", True),
        ({"setup.py": "import setuptools", "requirements.txt": ""}, "requirements.txt", True),
        ({"setup.py": "download('corpus')", "requirements.txt": ""}, "requirements.txt", False),
        ({"setup.py": "import setuptools", "pyproject.toml": STATED}, "uv.lock", True),
    ],
)
def test_a_setup_script_makes_a_package(files, lock, is_package, tmp_path):
    project = load_project(write_files(tmp_path, files))
    assert (choose_lock(project, NO_RECORD), project.is_package) == (lock, is_package)
