"""Whatever imports after `uv sync` imports from the same file in the image, which has the same scripts and data."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from rayflake.image.build import building
from rayflake.model.project import load_project
from support.own_layouts import MODULES, random_project
from support.process import run
from support.projects import rayflake, write_files
from support.uv_projects import uv

FIND = """
import importlib.util, json, os, site, sys
site_packages, folder, *names = sys.argv[1:]
site.addsitedir(site_packages)
def place(name):
    try:
        return os.path.relpath(importlib.util.find_spec(name).origin, folder)
    except (ImportError, AttributeError, TypeError, ValueError):
        return None
print(json.dumps({name: place(name) for name in names if place(name)}))
"""


def installed_in(prefix, folder):
    """Where each module is imported from, and the files outside site-packages."""
    (site_packages,) = prefix.glob("lib/python*/site-packages")
    names = [*MODULES, "my_app.made", "engine.made"]
    modules = json.loads(run(sys.executable, "-ISB", "-c", FIND, site_packages, folder, *names, cwd="/").stdout)
    files = (str(file.relative_to(prefix)) for file in prefix.rglob("*") if file.is_file())
    return modules, {name for name in files if not name.startswith(("lib", "."))}


def unpacked(project, root):
    """The code layer, with `root` for its root."""
    with building(load_project(project), "eks") as build:
        entries = build.code_entries(build.backend_results())
        for path, (source, _, _) in entries.items():
            if source is not None:
                content = source.read_bytes() if isinstance(source, Path) else source
                (file := root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content.replace(b"/workspace", os.fsencode(root / "workspace")))
        return build.outline.runs_a_backend


def agrees_with_uv(seed, folder, *, for_the_backend):
    """False if uv cannot install it."""
    files = random_project(seed, for_the_backend=for_the_backend)
    ours, theirs = write_files(folder / "ours", files), write_files(folder / "theirs", files)
    uv(theirs, "venv", f"--python={sys.executable}")
    bare = installed_in(theirs / ".venv", theirs)[1]
    if uv(theirs, "sync", f"--python={sys.executable}", check=False).returncode:
        return False
    modules, others = installed_in(theirs / ".venv", theirs)
    shutil.copy(theirs / "uv.lock", ours)
    if for_the_backend:
        rayflake("lock", ours)
    assert unpacked(ours, folder / "image") == for_the_backend, files
    found, installed = installed_in(folder / "image/usr", folder / "image/workspace")
    assert ({name: found.get(name) for name in modules}, installed) == (modules, others - bare), (seed, files)
    return True


@pytest.mark.parametrize(
    ("seeds", "for_the_backend"),
    [
        pytest.param(range(12), False, id="a-few-without-a-backend"),
        pytest.param(range(12, 150), False, id="without-a-backend", marks=pytest.mark.slow),
        pytest.param(range(30), True, id="by-the-backend", marks=pytest.mark.slow),
    ],
)
def test_random_layouts(seeds, for_the_backend, tmp_path):
    compared = [agrees_with_uv(seed, tmp_path / str(seed), for_the_backend=for_the_backend) for seed in seeds]
    assert sum(compared) > len(seeds) / 2
