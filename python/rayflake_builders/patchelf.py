"""Making executables run from the store, on the glibc of their prefix."""

import os
from collections.abc import Sequence
from pathlib import Path

from rayflake_core.elf import PT_DYNAMIC, PT_INTERP, segment_types
from rayflake_core.programs import LOADER, SYSROOT, on_seed, run


def _segment_types(path: Path) -> set[int]:
    with path.open("rb") as file:
        return segment_types(file)


def is_dynamic(path: Path) -> bool:
    return PT_DYNAMIC in _segment_types(path)


def needs_loader(path: Path) -> bool:
    # A few libraries name a loader too, so that they can print their version.
    if path.is_symlink() or ".so" in path.suffixes or not os.access(path, os.X_OK):
        return False
    return PT_INTERP in _segment_types(path)


def loader_of(prefix: Path) -> Path:
    """The loader for a store prefix's programs. The rest of glibc lies beside it. nix/native/link.nix agrees."""
    own = prefix / SYSROOT / "lib64" / LOADER.name
    return own if own.exists() else LOADER


class Patchelf:
    def __init__(self, package: str) -> None:
        self._command = on_seed(Path(package, "bin/patchelf"))

    def __call__(self, path: Path, *options: str) -> str:
        return run([*self._command, *options, path], f"patch {path}").decode().strip()

    def search_path(self, path: Path) -> list[str]:
        return [folder for folder in self(path, "--print-rpath").split(":") if folder]

    def set_search_path(self, path: Path, folders: Sequence[str]) -> None:
        # DT_RPATH, unlike DT_RUNPATH, also serves the libraries that a program loads.
        self(path, "--force-rpath", "--set-rpath", ":".join(folders))

    def move_to_store(self, executable: Path, prefix: Path) -> None:
        own = [folder for folder in self.search_path(executable) if folder.startswith("$")]
        loader = loader_of(prefix)
        # In the other order, patchelf 0.19 leaves nvcc's device compiler with overlapping segments.
        self.set_search_path(executable, [*own, f"{prefix}/lib", str(loader.parent)])
        self(executable, "--set-interpreter", str(loader))
