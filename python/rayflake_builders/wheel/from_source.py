"""Builds a wheel from a source package, a folder or a git commit."""

import errno
import json
import os
import re
import shutil
import stat
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

from msgspec import Struct

from rayflake_builders.patchelf import Patchelf, is_dynamic
from rayflake_builders.wheel.cargo import Rust, cargo_variables
from rayflake_core.cpu import CPU
from rayflake_core.errors import BuildError
from rayflake_core.programs import run
from rayflake_core.trees import copy_tree, files_under
from rayflake_make.wheel.patching import PATCH_OPTIONS

# gcc's words for code that counts on -march=native, which has no effect here. A fixed level is the same everywhere.
_NEEDS_VECTOR_INSTRUCTIONS = "target specific option mismatch"
_EVERY_GPU_NODE = f"-O2 -march={CPU.level}"
_ASKS_FOR_RUST = re.compile(r"\b(cargo|rustc?|puccinialin)\b", re.IGNORECASE)
_LACKS_A_CRATE = re.compile("no matching package|failed to select a version|offline mode|--offline|--locked")
_NEEDS_NEWER_RUST = re.compile("requires rustc|feature `edition")
KNOWS_NO_VERSION = re.compile(
    r"unable to detect version|Cannot find the version from SCM|not appear to be a \w+ project"
)
# Folders and git archives carry no tags for these plugins to read.
_VERSION_VARIABLES = (
    *("SETUPTOOLS_SCM_PRETEND_VERSION", "PDM_BUILD_SCM_VERSION", "PBR_VERSION"),
    *("UV_DYNAMIC_VERSIONING_BYPASS", "POETRY_DYNAMIC_VERSIONING_BYPASS"),
)
_STORE_PATH = re.compile(rb"/nix/store/[0-9a-z]{32}-[0-9A-Za-z+._?=-]+")


class Spec(Struct, rename="camel"):
    name: str
    version: str | None
    source: str
    subdirectory: str
    rust: Rust | None
    jobs: int | None
    patchelf: str
    # These two are JSON.
    environment: str
    config_settings: str
    patches: list[dict[str, str]]


def without_store_paths(content: bytes) -> bytes:
    """What is in a store prefix during the build is in /usr in the image. Slashes keep each string's length."""
    return _STORE_PATH.sub(lambda found: b"/usr".rjust(len(found[0]), b"/"), content)


def _unpack(spec: Spec, folder: Path) -> Path:
    source = Path(spec.source)
    if source.is_dir():
        copy_tree(source, folder)
        return folder
    try:
        if source.suffix == ".zip":
            with zipfile.ZipFile(source) as archive:
                for member in archive.infolist():
                    # zipfile drops a file's mode, where pip and uv keep a script executable.
                    file, mode = Path(archive.extract(member, folder)), member.external_attr >> 16
                    if stat.S_ISREG(mode) and mode & 0o111:
                        file.chmod(0o755)
        else:
            with tarfile.open(source) as tar:
                tar.extractall(folder, filter="data")
    except (zipfile.BadZipFile, tarfile.TarError) as error:
        raise BuildError(f"{spec.name}: its source archive is broken ({error}). Lock another version.") from None
    entries = list(folder.iterdir())
    return entries[0] if len(entries) == 1 and entries[0].is_dir() else folder


def _environment(spec: Spec) -> dict[str, str]:
    jobs = str(spec.jobs or int(os.environ["NIX_BUILD_CORES"]) or os.cpu_count())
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
        **(cargo_variables(spec.rust, Path("cargo").resolve(), jobs) if spec.rust else {}),
        **json.loads(spec.environment),
    }


def make_portable(folder: Path, patchelf: Patchelf) -> None:
    for file in files_under(folder):
        if file.is_symlink() or not _STORE_PATH.search(content := file.read_bytes()):
            continue
        if is_dynamic(file):
            kept = [entry for entry in patchelf.search_path(file) if not entry.startswith("/nix/store/")]
            patchelf.set_search_path(file, kept or ["$ORIGIN"])
            content = file.read_bytes()
        file.write_bytes(without_store_paths(content))


class Backend:
    """A package's build backend, at work in the current folder."""

    def __init__(self, spec: Spec) -> None:
        self.spec, self.version, self.environment = spec, spec.version, _environment(spec)
        self.source, self.dist = Path("source").resolve(), Path("dist").resolve()

    def command(self, folder: Path) -> list[str]:
        command = ["python", "-m", "build", "--wheel", "--no-isolation", "--skip-dependency-check"]
        return [*command, "-o", str(self.dist), f"--config-json={self.spec.config_settings}", str(folder)]

    def run_in(self, source: Path) -> str | None:
        """Returns the backend's output if it failed."""
        spec, environment = self.spec, dict.fromkeys(_VERSION_VARIABLES if self.version else (), str(self.version))
        environment |= self.environment
        for patch in spec.patches:
            if subprocess.run(["patch", *PATCH_OPTIONS, patch["path"]], cwd=source, env=environment).returncode:
                raise BuildError(f"{patch['name']} does not apply to {spec.name} {spec.version}. Renew the patch.")
        command, output = self.command(source / spec.subdirectory), []
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as backend:
            assert backend.stdout
            for line in backend.stdout:
                output.append(line.decode(errors="replace"))
                print(output[-1], end="", file=sys.stderr)
        return "".join(output) if backend.returncode else None

    def adapt_to(self, failure: str) -> bool:
        """Whether another try may help."""
        if _NEEDS_VECTOR_INSTRUCTIONS not in failure or _EVERY_GPU_NODE in self.environment.get("CFLAGS", ""):
            return False
        for kind in ("CFLAGS", "CXXFLAGS"):
            self.environment[kind] = f"{_EVERY_GPU_NODE} {self.environment.get(kind, '')}".strip()
        return True

    def wheel(self) -> Path:
        self.dist.mkdir()
        # Each try has a fresh copy of the source.
        while (failure := self.run_in(_unpack(self.spec, self.source))) is not None:
            if shutil.disk_usage(self.dist).free < 2**24:
                raise OSError(errno.ENOSPC, self.spec.name)
            if not self.adapt_to(failure):
                raise BuildError(
                    f"{self.spec.name} {self.spec.version or ''} did not build from source; its output is above. "
                    + _advice(self.spec, failure)
                )
            shutil.rmtree(self.source)
        (wheel,) = self.dist.glob("*.whl")
        return wheel


def _advice(spec: Spec, failure: str) -> str:
    if spec.rust and _LACKS_A_CRATE.search(failure):
        return (
            "Rust lacks a crate. It gets those of the public registry that the package's Cargo.lock names, so that "
            "must be current: run `cargo generate-lockfile`, and commit it. "
            "Put any other in the package with `cargo vendor`."
        )
    if spec.rust and _NEEDS_NEWER_RUST.search(failure):
        return "It needs a newer Rust. Run `rayflake lock --update rust`."
    if not spec.rust and _ASKS_FOR_RUST.search(failure):
        return 'It needs Rust. Run `rayflake lock`; if that is not enough, add "rust" to `native-packages` first.'
    if KNOWS_NO_VERSION.search(failure):
        return (
            "It takes its version from git, which a build doesn't see. Set "
            f'environment.SETUPTOOLS_SCM_PRETEND_VERSION = "1.0" under [tool.rayflake.source.{spec.name}].'
        )
    missing = re.findall(r"No module named '(\w+)", failure)
    return (
        (f"It could not import {missing[-1]}. " if missing else "")
        + "`rayflake lock` locks the build requirements that it declares. Name any other in `build-requires` "
        f"under [tool.rayflake.source.{spec.name}], or in `native-packages`."
    )


def build(spec: Spec, out: Path) -> None:
    backend, work = Backend(spec), Path.cwd()
    wheel, environment = backend.wheel(), backend.environment
    run(["python", "-m", "wheel", "unpack", "-d", work / "unpacked", wheel], f"read {wheel.name}", env=environment)
    (unpacked,) = (work / "unpacked").iterdir()
    make_portable(unpacked, Patchelf(spec.patchelf))
    out.mkdir()
    run(["python", "-m", "wheel", "pack", "-d", out, unpacked], f"write {wheel.name}", env=environment)
