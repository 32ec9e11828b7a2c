"""The checks before a job heed its runtime_env."""

import argparse

import pytest

from rayflake.cli import submit
from rayflake.cli.submit_image import image_for
from rayflake.cli.submit_request import request_from
from rayflake_core.errors import UserError
from support.projects import small_project, write_files


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.chdir(small_project(tmp_path / "project"))
    # This project has no Ray.
    monkeypatch.setattr("rayflake.plan.text.note_on_ray", lambda *_: None)

    def before_the_build(command, runtime_env):
        write_files(tmp_path, {"env.yaml": runtime_env})
        submit.add_arguments(parser := argparse.ArgumentParser())
        request = request_from(parser.parse_args([f"--runtime-env={tmp_path}/env.yaml", "--", *command.split()]))
        with image_for(request, "eks"):
            pass

    return before_the_build


@pytest.mark.parametrize(
    ("command", "refusal", "runtime_env"),
    [
        ("python elsewhere.py", "runs elsewhere.py", "working_dir: s3://bucket/code.zip"),
        ("uv run --extra=other python", "other", "working_dir: s3://bucket/code.zip"),
        ("uv run --extra=other python", "other", "env_vars: {UV_NO_SYNC: '0', UV_PROJECT_ENVIRONMENT: /tmp/venv}"),
    ],
)
def test_a_command_that_the_runtime_env_makes_right_is_not_refused(check, command, refusal, runtime_env):
    with pytest.raises(UserError, match=refusal):
        check(command, "env_vars: {A: b}")
    check(command, runtime_env)
