"""A submitted job that starts with `uv run`. tests/e2e/test_uv_run.py has the cases that need no Ray."""

import json

import pytest

from sanity.commands import run

PYPROJECT = """
[project]
name = "app"
version = "1"
requires-python = ">=3.11"
optional-dependencies.cluster = ["ray[default]"]
[tool.uv]
required-version = "==0.1.2"
"""
TRAIN = """
import json, os, ray, sys

def place():
    return ray.__file__, sys.prefix, os.environ.get("LEVEL"), "py_executable" in ray.get_runtime_context().runtime_env

ray.init()
print("places", json.dumps([place(), ray.get(ray.remote(place).remote())]))
"""
RAYS_HOOK = "RAY_RUNTIME_ENV_HOOK=ray._private.runtime_env.uv_runtime_env_hook.hook"


@pytest.mark.parametrize(
    ("start", "level", "workers_start_through_uv"),
    [
        ("uv run --locked", None, False),
        ("uv run --env-file job.env", "3", True),
        (f"env {RAYS_HOOK} uv run", None, True),
    ],
)
def test_the_workers_have_what_the_driver_has(ray_cluster, tmp_path, start, level, workers_start_through_uv):
    files = {"pyproject.toml": PYPROJECT, ".python-version": "3.12", "train.py": TRAIN, "job.env": "LEVEL=3"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    submit = "ray", "job", "submit", "--address=http://127.0.0.1:8265", f"--working-dir={tmp_path}"
    log = run(*submit, "--", *start.split(), "--isolated", "--extra", "cluster", "-m", "train").stdout
    (places,) = (line.removeprefix("places ") for line in log.splitlines() if line.startswith("places "))
    assert json.loads(places) == [[ray_cluster.__file__, "/usr", level, workers_start_through_uv]] * 2
