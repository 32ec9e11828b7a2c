import json
import os

import pytest

from rayflake.cli import main
from support.uv_projects import use_own_python


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "cache"))
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    use_own_python(monkeypatch)


@pytest.fixture
def plan(capsys):
    def run(project, *options):
        capsys.readouterr()
        assert main(["plan", str(project), "--json", *options]) == 0, capsys.readouterr().err
        report = json.loads(capsys.readouterr().out)
        wheels = [each for each in report["packages"] if each["type"] == "pypi" and each["layer"] != "python-tools"]
        return report | {"wheels": {each["name"]: each["version"] for each in wheels}}

    return run


@pytest.fixture
def refusal(capsys):
    def run(project, *command):
        before = {file: file.read_bytes() for file in project.rglob("*") if file.is_file()}
        assert main([*(command or ["build"]), str(project)]) == 1
        assert {file: file.read_bytes() for file in project.rglob("*") if file.is_file()} == before
        return capsys.readouterr().err

    return run
