"""Links Rust's compiler and cargo to run from the store, on the libraries of a project's prefix."""

from pathlib import Path
from typing import Any

from rayflake_builders.conda.link import link_package
from rayflake_builders.patchelf import Patchelf, is_dynamic, loader_of, needs_loader
from rayflake_core.trees import files_under


def build(spec: dict[str, Any], out: Path) -> None:
    prefix, patchelf = Path(spec["prefix"]), Patchelf(spec["patchelf"])
    for package in spec["packages"]:
        link_package(package | {"unused": ["share/doc"]}, out, str(out))
    for file in files_under(out):
        if needs_loader(file):
            patchelf.move_to_store(file, prefix)
        # LLVM's library has a DT_RUNPATH, which switches off the search path of the program that loads it.
        elif file.parent == out / "lib" and not file.is_symlink() and is_dynamic(file):
            patchelf.set_search_path(file, ["$ORIGIN", f"{prefix}/lib", str(loader_of(prefix).parent)])
