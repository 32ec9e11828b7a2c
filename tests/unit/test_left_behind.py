"""What `lib.mkImage` leaves out of its copy of a folder that is no flake."""

from rayflake.plan.code.left_behind import left_behind
from support.projects import commit_all, git, write_files

PYPROJECT = """
project.dependencies = ["wandb", "fast @ file:dist/fast-1-py3-none-any.whl"]
tool.ruff.exclude = ["local.py"]
tool.uv.sources.lib.path = "lib"
[tool.rayflake]
include = ["generated/*.py", "*.py"]
exclude = ["notes", "Makefile"]
step = [{ name = "a", run = "make", files = ["tool"] }]
variant.all.exclude = []
"""


def left_of(folder, names, **overrides):
    return left_behind(folder, ["pyproject.toml", "requirements.txt"], names, overrides)


def test_what_is_ignored_or_excluded_stays_behind_unless_the_project_names_it(tmp_path):
    ignored = "local.py\nwandb\ndist\ngenerated\nwheels\n*.ckpt\n"
    files = {".gitignore": ignored, ".dockerignore": "private\n*.md", "requirements.txt": "-f wheels\nwandb\n"}
    folder = write_files(tmp_path, files | {"pyproject.toml": PYPROJECT})
    left = ["local.py", "wandb/run/log", "dist/old.whl", "notes/plan.md", "lib/last.ckpt", "private/a.py"]
    needed = ["train.py", "dist/fast-1-py3-none-any.whl", "generated/api.py", "tool/Makefile", "lib/a.py", "wheels/a"]
    assert left_of(folder, [*left, *needed, "README.md"]) == left
    assert left_of(folder, ["notes/plan.md"], variant="all") == []
    assert left_of(folder, ["local.py", "train.py"], include=["local.py"], exclude=["train.py"]) == ["train.py"]


def test_a_file_that_was_committed_in_spite_of_a_pattern_is_copied(tmp_path):
    files = {".gitignore": "*.yaml", "a.yaml": "", "b.yaml": "", "pyproject.toml": "[broken", "requirements.txt": ""}
    git(commit_all(write_files(tmp_path, files)), "add", "--force", "a.yaml")
    assert left_of(tmp_path, ["a.yaml", "b.yaml"]) == ["b.yaml"]
