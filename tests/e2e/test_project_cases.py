"""What works after a project's own installer works in its image, or the build says what will not."""

import tomllib
from types import SimpleNamespace

import pytest

from support.nix import FIXTURES
from support.podman import load, podman, run_in
from support.projects import rayflake, write_files

CASES = tomllib.loads((FIXTURES / "project-cases.toml").read_text())
HEAD = '[project]\nname = "trial"\nversion = "0.3.1"\nrequires-python = ">=3.11,<3.15"\n'


@pytest.fixture(scope="module")
def built(request, tmp_path_factory):
    case, folder = CASES[request.param], tmp_path_factory.mktemp(request.param)
    write_files(folder, {"pyproject.toml": HEAD + case["pyproject"]} | case.get("files", {}))
    for link, target in case.get("links", {}).items():
        (folder / link).symlink_to(target)
    locking, building = rayflake("lock", folder), rayflake("build", folder, timeout=1800, check=False)
    said = locking.stderr + building.stderr
    assert bool(building.returncode) == case.get("stops", False), said
    if building.returncode:
        yield SimpleNamespace(said=said)
        return
    image = load(folder / ".rayflake/eks/oci", f"localhost/rayflake-test:{request.param}")
    yield SimpleNamespace(said=said, image=image)
    podman("rmi", image)


@pytest.mark.parametrize(
    ("built", "check"),
    [pytest.param(name, check, id=title) for name, case in CASES.items() for title, check in case["checks"].items()],
    indirect=["built"],
    scope="module",
)
def test_case(built, check):
    assert check.keys() & {"prints", "says"}
    for words in check.get("says", []):
        assert words in built.said
    for words in check.get("never-says", []):
        assert words not in built.said
    if "run" in check:
        printed = run_in(built.image, "bash", "-ec", check["run"], options=check.get("flags", [])).stdout
        assert printed.splitlines()[-1] == check["prints"]
