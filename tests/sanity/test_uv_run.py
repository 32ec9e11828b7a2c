"""A submitted job that starts with `uv run`. tests/e2e/test_uv_run.py has the cases that need no Ray."""

import json

from sanity.commands import run

PYPROJECT = """
[project]
name = "app"
version = "1"
requires-python = ">=3.11"
dependencies = ["ray"]
"""
TRAIN = """
import json, ray, sys

def place():
    return ray.__file__, sys.prefix, ray.get_runtime_context().runtime_env.get("py_executable")

ray.init()
print("places", json.dumps([place(), ray.get(ray.remote(place).remote())]))
"""


def test_the_driver_and_its_workers_have_the_images_packages(ray_cluster, tmp_path):
    for name, text in {"pyproject.toml": PYPROJECT, ".python-version": "3.12", "train.py": TRAIN}.items():
        (tmp_path / name).write_text(text)
    submit = "ray", "job", "submit", "--address=http://127.0.0.1:8265", f"--working-dir={tmp_path}"
    log = run(*submit, "--", "uv", "run", "--locked", "python", "train.py").stdout
    (places,) = (line.removeprefix("places ") for line in log.splitlines() if line.startswith("places "))
    assert json.loads(places) == [[ray_cluster.__file__, "/usr", None]] * 2
