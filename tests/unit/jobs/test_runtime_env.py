"""The checks before a job heed its runtime_env."""

import pytest

from rayflake.jobs.image import image_for
from rayflake.jobs.manifests.choices import project_to_deploy
from rayflake.jobs.record import Place
from rayflake.jobs.request import request_for
from rayflake.jobs.wanted_image import ImageFlags
from rayflake_core.errors import UserError
from support.projects import small_project, write_files


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.chdir(small_project(tmp_path / "project"))
    # This project has no Ray.
    monkeypatch.setattr("rayflake.plan.text.note_on_ray", lambda *_: None)

    def before_the_build(command, runtime_env):
        write_files(tmp_path, {"env.yaml": runtime_env})
        project, flags = project_to_deploy(tmp_path / "project", None), {"runtime-env": f"{tmp_path}/env.yaml"}
        request = request_for(project, command.split(), flags, ImageFlags(), Place(), waits=True)
        with image_for(request.image, "eks", request):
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
