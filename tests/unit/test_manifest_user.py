import pytest
import yaml

from rayflake.cli import main
from support.manifests import manifest_text

KEYS = ("runAsNonRoot", "runAsUser", "runAsGroup", "fsGroup")
DEFAULT = (True, 1000, 100, 100)


@pytest.fixture
def pyproject(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "pyproject.toml"


def identity(*options):
    """That of every pod of a job."""
    job = yaml.safe_load(manifest_text("rayjob", "--image=a", *options))["spec"]
    groups = [job["rayClusterSpec"]["headGroupSpec"], *job["rayClusterSpec"]["workerGroupSpecs"]]
    pods = [job["submitterPodTemplate"], *(group["template"] for group in groups)]
    (only,) = {tuple(map(pod["spec"]["securityContext"].get, KEYS)) for pod in pods}
    return only


@pytest.mark.parametrize(
    ("user", "expected"),
    [
        ("ray", DEFAULT),
        ("root", (False, 0, 0, 100)),
        ("2000:3000", (True, 2000, 3000, 3000)),
        ("2000", (True, 2000, None, 100)),
        ("2000:0", (True, 2000, 0, 100)),
    ],
)
def test_the_pods_run_as_the_projects_user_or_the_flags(pyproject, user, expected):
    pyproject.write_text(f'[tool.rayflake]\nuser = "{user}"')
    assert identity() == expected
    pyproject.write_text('[tool.rayflake]\nuser = "7:7"')
    assert identity(f"--user={user}") == expected


@pytest.mark.parametrize("content", [None, "[tool.rayflake]", '[project]\nname = "rayflake"', "another tool's ["])
def test_without_the_setting_they_run_as_ray(pyproject, content):
    if content:
        pyproject.write_text(content)
    assert identity() == DEFAULT


def test_root_is_told_of_the_restricted_level(pyproject):
    assert "run as root" in manifest_text("raycluster", "--image=a", "--user=0")


@pytest.mark.parametrize("line", ["user = 1000", 'user = "bob"', 'user = "1\\n"', 'user = "2147483648"', "user = ["])
def test_a_bad_setting_is_named(pyproject, capsys, line):
    pyproject.write_text(f"[tool.rayflake]\n{line}")
    assert main(["manifest", "rayjob", "--image=a"]) == 1
    assert capsys.readouterr().err.startswith(f"rayflake: {pyproject}")


def test_a_bad_flag_is_named(capsys):
    assert main(["manifest", "rayjob", "--image=a", "--user=bob"]) == 1
    assert "--user 'bob' is not valid. Use ray, root, or numbers" in capsys.readouterr().err
