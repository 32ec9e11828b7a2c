"""The words after `--` reach the job's shell as they were typed."""

import pytest

from rayflake.jobs.manifests.choices import project_to_deploy
from rayflake.jobs.record import Place
from rayflake.jobs.request import request_for
from rayflake.jobs.wanted_image import ImageFlags
from support.process import run
from support.projects import small_project


@pytest.mark.parametrize("value", ["plain", "two words", "$HOME;'", ""])
def test_a_variable_before_the_command_is_set(tmp_path, monkeypatch, value):
    monkeypatch.chdir(project := small_project(tmp_path / "project"))
    words = [f"TITLE={value}", "sh", "-c", 'printf "%s|%s" "$TITLE" "$0"', f"TITLE={value}"]
    request = request_for(project_to_deploy(project, None), words, {}, ImageFlags(), Place(), waits=True)
    assert run("sh", "-c", request.command).stdout == f"{value}|TITLE={value}"
