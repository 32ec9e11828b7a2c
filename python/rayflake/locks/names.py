"""The kinds of lock, each by its usual file name."""

POETRY, UV, PYLOCK, REQUIREMENTS = "poetry.lock", "uv.lock", "pylock.toml", "requirements.txt"
# For a project that lists its dependencies nowhere else. It stands for a requirements file with no lines.
SETUP = "setup.py"
# It lies beside any of them.
RECORD = "rayflake.lock"


def kind_of(name: str) -> str:
    return name if name in (POETRY, UV) else PYLOCK if name.endswith(".toml") else REQUIREMENTS
