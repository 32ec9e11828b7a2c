"""A uv workspace whose packages all lie in its own folder `wheels`, for the tests of `uv run`."""

from support.projects import make_wheel, write_files
from support.uv_projects import uv_lock

PYPROJECT = """
[project]
name = "app"
version = "1"
requires-python = ">=3.11"
dependencies = ["base"]
[project.optional-dependencies]
fast = ["engine==2"]
old = ["engine==1"]
Also_Fast = ["app[fast]"]
plots = ["painter"]
cloud = ["base[bucket]"]
windows = ["painter; sys_platform == 'win32'"]
[dependency-groups]
dev = ["checker"]
small = ["base"]
[tool.uv]
no-index = true
find-links = ["wheels"]
conflicts = [[{ extra = "fast" }, { extra = "old" }], [{ extra = "also-fast" }, { extra = "old" }]]
workspace.members = ["members/*"]
[tool.rayflake]
extras = ["fast"]
variant.drawing.extras = ["plots"]
"""


def script(*dependencies, python=">=3.10"):
    block = f'# /// script\n# requires-python = "{python}"\n# dependencies = {list(dependencies)}\n# ///\n'
    return f"{block}import base; print('ran')\n"


def _member(name, dependency):
    head = f'[project]\nname = "{name}"\nversion = "1"\nrequires-python = ">=3.11"\n'
    return f'{head}dependencies = ["{dependency}"]\noptional-dependencies.checks = ["checker"]\n'


def uv_workspace(folder):
    """Its image has base 1 and engine 2."""
    (wheels := folder / "wheels").mkdir(parents=True)
    make_wheel(wheels, "base", "1", {"base.py": ""}, requires=['bucket; extra == "bucket"'], extras=["bucket"])
    for name, version in [("engine", "1"), ("engine", "2"), ("painter", "1"), ("checker", "1"), ("bucket", "1")]:
        make_wheel(wheels, name, version, {f"{name}.py": ""})
    files = {
        "pyproject.toml": PYPROJECT,
        "members/light/pyproject.toml": _member("light", "base"),
        "members/heavy/pyproject.toml": _member("heavy", "painter"),
        "members/built/pyproject.toml": _member("built", "base") + "[tool.uv]\npackage = true",
        "train.py": "import base, engine; print('ran')",
        "held.py": script("base>=1", "painter; sys_platform == 'win32'"),
        "lacking.py": script("base", "painter"),
        "newer.py": script("engine>2"),
        "future.py": script(python=">=3.99"),
        "tool": script("checker"),
    }
    return uv_lock(write_files(folder, files))


# What follows `uv`, for the image with the extra `fast`.
HELD = [
    "run train.py",
    "run --isolated --extra fast -m train",
    "run --extra=FAST --frozen --no-dev -- python train.py --extra plots",
    "run --extra also_fast,windows --group small train.py",
    "run --all-extras --no-extra old --no-extra plots --no-extra cloud train.py",
    "run --package light --locked train.py",
    "--directory members/light run ../../train.py",
    "run --project members/light -qm train",
    "run --no-project --extra plots train.py",
    "run --with base>=1,<2,engine -p 3 train.py",
    "run --extra plots held.py",
    "run python lacking.py",
]
# With the words of the refusal.
LACKING = {
    "run --isolated --extra plots train.py": "needs painter==1.\nThe variant `drawing`",
    "run --extra old train.py": 'engine==1 (it has 2).\nSet extras = ["old"] under',
    "run --extra fast --extra cloud --no-sync train.py": 'needs bucket==1.\nSet extras = ["fast", "cloud"] under',
    "run --all-extras train.py": "lacks the extra `plots`",
    "run --extra plot train.py": "has no extra `plot`. Its extras: fast, old,",
    "run --dev train.py": 'Set groups = ["main", "dev"]',
    "run --only-group dev train.py": "lacks the group `dev`, which needs checker==1",
    "run --package heavy train.py": "lacks painter==1, for the project `heavy`",
    "run --all-packages train.py": "for the project `heavy`",
    "run --directory members/heavy python": "for the project `heavy`",
    "run --directory members/built python": "lacks built, for the project `built`",
    "run --package light --extra checks train.py": "Add light[checks] to its dependencies",
    "run lacking.py": "lacks painter, which lacking.py needs. The extra `plots` has that. The variant `drawing`",
    "run newer.py": "engine>2 (it has 2)",
    "run future.py": "future.py asks for Python >=3.99",
    "run --script tool": "The group `dev` has that",
    "run --python 3.9 train.py": "Set `python` under [tool.rayflake]",
    "sync --extra plots": "The variant `drawing`",
}
