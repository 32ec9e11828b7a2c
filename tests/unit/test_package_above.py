"""A project that depends on a package whose folder holds it."""

import pytest

from rayflake.model.project import load_project
from rayflake.plan.code.own_files import _folder
from support.projects import write_files


@pytest.mark.parametrize(("place", "is_given"), [("examples/mnist", False), ("lib/demo", True), ("src/demo", True)])
def test_the_package_is_built_without_the_project_unless_that_lies_among_its_modules(place, is_given, tmp_path):
    files = {"pyproject.toml": "", "lib/__init__.py": "", f"{place}/pyproject.toml": "", f"{place}/train.py": ""}
    given = _folder(load_project(write_files(tmp_path, files) / place), "../..").files
    assert "lib/__init__.py" in given
    assert (f"{place}/train.py" in given) == is_given
