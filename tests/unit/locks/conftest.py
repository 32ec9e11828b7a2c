import json
import sys
from pathlib import Path

import pytest

from rayflake.cli import main
from rayflake.project.locks import uv, uv_compile


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "cache"))
    for module in (uv, uv_compile):
        monkeypatch.setattr(module, "python_for", lambda *_: Path(sys.executable))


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
