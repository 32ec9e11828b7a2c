"""Byte-compiles what builders import of the seed, which each would otherwise do again at its start."""

import compileall
import importlib
import py_compile
import sys
from pathlib import Path
from typing import Any

# With what they import. Any other module still works; the whole library would cost every empty store seconds.
_USED = """
    ast base64 compileall configparser csv dataclasses email.message email.parser email.policy fnmatch hashlib json
    shlex shutil subprocess tarfile tempfile typing uuid urllib.parse zipfile importlib.resources importlib.metadata
"""
_FOR_DOWNLOADS = "asyncio concurrent.futures http.cookiejar logging.handlers optparse ssl urllib.request xmlrpc.client"


def build(spec: dict[str, Any], out: Path) -> None:
    for name in (_USED + (_FOR_DOWNLOADS if Path(spec["libraries"][0], "pip").exists() else "")).split():
        importlib.import_module(name)
    files = {getattr(module, "__file__", None) or "" for module in list(sys.modules.values())}
    sys.pycache_prefix = str(out)
    unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
    for file in sorted(file for file in files if file.startswith(sys.base_prefix) and file.endswith(".py")):
        compileall.compile_file(file, quiet=2, invalidation_mode=unchecked)
    for folder in spec["libraries"]:
        compileall.compile_dir(folder, quiet=2, invalidation_mode=unchecked)
