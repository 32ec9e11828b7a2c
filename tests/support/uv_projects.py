"""uv projects whose only index is their own folder `wheels`."""

import sys
from pathlib import Path

from uv import find_uv_bin

from support.process import run
from support.projects import write_files


def uv(project, *arguments, **options):
    return run(find_uv_bin(), *arguments, cwd=project, **options)


def uv_lock(project, *options):
    uv(project, "lock", f"--python={sys.executable}", *options)
    return project


def use_own_python(monkeypatch):
    """For projects that need no build, so that no Python of their version is downloaded."""
    for module in ("lock", "compile"):
        monkeypatch.setattr(f"rayflake.locks.uv.{module}.python_for", lambda *_: Path(sys.executable))


def with_uv(project, dependencies, more="", pythons=">=3.10", uv=""):
    head = f'[project]\nname = "app"\nversion = "1"\nrequires-python = "{pythons}"\ndependencies = {dependencies}\n'
    settings = f'[tool.uv]\nno-index = true\nfind-links = ["wheels"]\n{uv}\n'
    return write_files(project, {"pyproject.toml": f"{head}{more}\n{settings}"})


def uv_locked(project, *arguments, **options):
    return uv_lock(with_uv(project, *arguments, **options))
