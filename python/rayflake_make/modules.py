"""Which of rayflake's own files some modules need. nix/module-files.nix finds the same."""

import os
import re
from collections.abc import Iterable
from functools import cache

from rayflake_make.recipe import PYTHON_ROOT


@cache
def _imports_of(file: str) -> list[str]:
    return re.findall(r"\n *from (rayflake[a-z_0-9.]*) import ", (PYTHON_ROOT / file).read_text(encoding="utf-8"))


def module_files(modules: Iterable[str]) -> list[str]:
    """With those of all that they import, from PYTHON_ROOT."""
    found, waiting = set(), list(modules)
    while waiting:
        base = waiting.pop().replace(".", "/")
        if (file := f"{base}.py" if (PYTHON_ROOT / f"{base}.py").exists() else f"{base}/__init__.py") not in found:
            found.add(file)
            waiting += _imports_of(file)
    return sorted(found)


def own_files(name: str) -> list[str]:
    """That file, or those below that folder, without what an install or a file manager leaves there."""
    below = (
        os.path.relpath(f"{folder}/{file}", PYTHON_ROOT)
        for folder, _, files in os.walk(PYTHON_ROOT / name)
        for file in files
        if not folder.endswith("__pycache__") and file != ".DS_Store"
    )
    return [name] if (PYTHON_ROOT / name).is_file() else sorted(below)
