"""Builds a wheel from a source package, a folder or a git commit."""

import errno
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path
from typing import Any

from rayflake_builders.patchelf import Patchelf, is_dynamic
from rayflake_builders.wheel.patching import PATCH_OPTIONS
from rayflake_core.errors import BuildError
from rayflake_core.programs import run
from rayflake_core.trees import copy_tree, files_under

# gcc's words for code that counts on -march=native, which has no effect here. A fixed level is the same everywhere.
_NEEDS_VECTOR_INSTRUCTIONS = "target specific option mismatch"
_EVERY_GPU_NODE = "-O2 -march=x86-64-v3"
_STORE_PATH = re.compile(rb"/nix/store/[0-9a-z]{32}-[0-9A-Za-z+._?=-]+")


def without_store_paths(content: bytes) -> bytes:
    """What is in a store prefix during the build is in /usr in the image. Slashes keep each string's length."""
    return _STORE_PATH.sub(lambda found: b"/usr".rjust(len(found[0]), b"/"), content)


def _unpack(spec: dict[str, Any], folder: Path) -> Path:
    source = Path(spec["source"])
    if source.is_dir():
        copy_tree(source, folder)
        return folder
    try:
        if source.suffix == ".zip":
            shutil.unpack_archive(source, folder, "zip")
        else:
            with tarfile.open(source) as tar:
                tar.extractall(folder, filter="data")
    except (shutil.ReadError, tarfile.TarError) as error:
        raise BuildError(f"{spec['name']}: its source archive is broken ({error}). Lock another version.") from None
    entries = list(folder.iterdir())
    return entries[0] if len(entries) == 1 and entries[0].is_dir() else folder


def _environment(spec: dict[str, Any]) -> dict[str, str]:
    jobs = str(spec["jobs"] or int(os.environ["NIX_BUILD_CORES"]) or os.cpu_count())
    return {
        "HOME": str(Path.cwd()),
        "TMPDIR": str(Path.cwd()),
        "PYTHONUTF8": "1",
        "PYTHONHASHSEED": "0",
        "SOURCE_DATE_EPOCH": "315532800",  # 1980, the first date that a zip file can hold
        "MAX_JOBS": jobs,
        "CMAKE_BUILD_PARALLEL_LEVEL": jobs,
        "MAKEFLAGS": f"-j{jobs}",
        "NO_COLOR": "1",
        **json.loads(spec["environment"]),
    }


def _make_portable(folder: Path, patchelf: Patchelf) -> None:
    for file in files_under(folder):
        content = file.read_bytes()
        if not _STORE_PATH.search(content):
            continue
        if is_dynamic(file):
            kept = [entry for entry in patchelf.search_path(file) if not entry.startswith("/nix/store/")]
            patchelf.set_search_path(file, kept or ["$ORIGIN"])
            content = file.read_bytes()
        file.write_bytes(without_store_paths(content))


def _run_backend(spec: dict[str, Any], environment: dict[str, str]) -> str | None:
    """Builds a fresh copy of the source into ./dist. Returns the backend's output if it failed."""
    work = Path.cwd()
    shutil.rmtree(work / "source", ignore_errors=True)
    source = _unpack(spec, work / "source")
    for patch in spec["patches"]:
        if subprocess.run(["patch", *PATCH_OPTIONS, patch["path"]], cwd=source, env=environment).returncode:
            raise BuildError(f"{patch['name']} does not apply to {spec['name']} {spec['version']}. Renew the patch.")
    command = ["python", "-m", "build", "--wheel", "--no-isolation", "--skip-dependency-check", "-o", f"{work}/dist"]
    command += [f"--config-json={spec['configSettings']}", str(source / spec["subdirectory"])]
    output = []
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as backend:
        assert backend.stdout
        for line in backend.stdout:
            output.append(line.decode(errors="replace"))
            print(output[-1], end="", file=sys.stderr)
    return "".join(output) if backend.returncode else None


def build(spec: dict[str, Any], out: Path) -> None:
    name, work = spec["name"], Path.cwd()
    environment = _environment(spec)
    failure = _run_backend(spec, environment)
    if failure and _NEEDS_VECTOR_INSTRUCTIONS in failure:
        flags = {kind: f"{_EVERY_GPU_NODE} {environment.get(kind, '')}".strip() for kind in ("CFLAGS", "CXXFLAGS")}
        failure = _run_backend(spec, environment | flags)
    if failure is not None:
        if shutil.disk_usage(work).free < 2**24:
            raise OSError(errno.ENOSPC, name)
        missing = re.findall(r"No module named '(\w+)", failure)
        raise BuildError(
            f"{name} {spec['version'] or ''} did not build from source; its output is above. "
            + (f"It could not import {missing[-1]}. " if missing else "")
            + "`rayflake lock` locks the build requirements that it declares. Name any other in `build-requires` "
            f"under [tool.rayflake.source.{name}], or in `native-packages`."
        )
    (wheel,) = (work / "dist").glob("*.whl")
    run(["python", "-m", "wheel", "unpack", "-d", work / "unpacked", wheel], f"read {wheel.name}", env=environment)
    (unpacked,) = (work / "unpacked").iterdir()
    _make_portable(unpacked, Patchelf(spec["patchelf"]))
    out.mkdir()
    run(["python", "-m", "wheel", "pack", "-d", out, unpacked], f"write {wheel.name}", env=environment)
