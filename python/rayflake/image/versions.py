"""Digests of rayflake's own files. Each is the same for a checkout and for what pip or Nix has installed of it."""

import hashlib
import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from rayflake.flake import FLAKE

# What the sandbox's results follow from, beside the builders' modules.
_WIRING = (
    *("nix/native", "nix/pkgs", "nix/python", "nix/sandbox", "nix/seed"),
    *("nix/project/default.nix", "nix/run-python.nix", "python/rayflake/data/cuda-compiler.json"),
    "python/rayflake/data/images.json",
)
_BUILDERS = ("conda.prefix", "conda.rust", "pkgs.cuda_toolkit", "pkgs.part", "wheel.editable", "wheel.environment")
_TOOLS = ("autoconf", "automake", "libtool", "m4", "patchelf")


def _files_in(tops: Iterable[str]) -> list[str]:
    names = []
    for top in tops:
        names += [top] * (FLAKE / top).is_file()
        for folder, folders, files in os.walk(FLAKE / top):
            folders[:] = (name for name in folders if name != "__pycache__")
            names += (f"{folder[len(str(FLAKE)) + 1 :]}/{name}" for name in files if name != ".DS_Store")
    return names


def _digest_of(root: Path, names: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for name in sorted(names):
        with open(f"{root}/{name}", "rb", buffering=0) as file:  # noqa: PTH123
            digest.update(hashlib.sha256(file.read()).digest() + os.fsencode(name))
    return digest.hexdigest()


@cache
def own_version() -> str:
    """Covers all of rayflake."""
    return _digest_of(FLAKE, _files_in(["pyproject.toml", "nix", "plans", "python"]))


@cache
def maker_version(module: str, data: tuple[str, ...] = ()) -> str:
    """Covers a module, all that it imports, and its `data`. The libraries that write bytes are pinned exactly."""
    # Imported late: an edit of the code makes no layer from a recipe.
    import installer
    import zstandard
    from zlib_ng import zlib_ng

    from rayflake_make.modules import module_files, own_files
    from rayflake_make.recipe import PYTHON_ROOT

    files = {*module_files([module]), *(file for name in data for file in own_files(name))}
    scripts = Path(installer.__file__).parent
    libraries = [zstandard.ZSTD_VERSION, zlib_ng.ZLIBNG_VERSION, _digest_of(scripts, ["scripts.py", "utils.py"])]
    return hashlib.sha256(ascii([_digest_of(PYTHON_ROOT, files), libraries]).encode()).hexdigest()


@cache
def sandbox_version() -> str:
    """Covers what builds a source package, a project's own package or an EFA part."""
    builders = [maker_version(f"rayflake_builders.{name}") for name in (*_BUILDERS, "wheel.install")]
    lines = (FLAKE / "plans/tools.json").read_text(encoding="utf-8").splitlines()
    tools = [line.strip(" ,") for line in lines if any(f'"name": "{name}"' in line for name in _TOOLS)]
    return hashlib.sha256(ascii([builders, tools, _digest_of(FLAKE, _files_in(_WIRING))]).encode()).hexdigest()
