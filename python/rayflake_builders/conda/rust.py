"""Links Rust's compiler and cargo to run from the store, on the libraries of a project's prefix."""

from pathlib import Path

from msgspec import Struct

from rayflake_builders.conda.link import Downloaded, link_packages
from rayflake_builders.patchelf import Patchelf, is_dynamic, loader_of, needs_loader
from rayflake_core.trees import covered_by, files_under


class Spec(Struct):
    packages: list[Downloaded]
    prefix: Path
    patchelf: str


def build(spec: Spec, out: Path) -> None:
    prefix, patchelf = spec.prefix, Patchelf(spec.patchelf)
    link_packages(spec.packages, out, str(out), covered_by(["share/doc"]))
    for file in files_under(out):
        if needs_loader(file):
            patchelf.move_to_store(file, prefix)
        # LLVM's library has a DT_RUNPATH, which switches off the search path of the program that loads it.
        elif file.parent == out / "lib" and not file.is_symlink() and is_dynamic(file):
            patchelf.set_search_path(file, ["$ORIGIN", f"{prefix}/lib", str(loader_of(prefix).parent)])
