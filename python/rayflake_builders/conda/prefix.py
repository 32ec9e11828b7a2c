"""Builds a conda prefix whose programs run from the store, on the host and in the sandbox."""

from pathlib import Path

from msgspec import Struct

from rayflake_builders.conda.link import Downloaded, link_packages
from rayflake_builders.patchelf import Patchelf, needs_loader
from rayflake_core.layers.sources import entries_in
from rayflake_core.trees import files_under
from rayflake_make.bytecode import bytecode_of
from rayflake_make.spill import Spill, write_tree

# A wheel's library with a DT_RUNPATH skips Python's search path, and would take these from the host. Loaded first,
# ours are the ones that it gets.
_MANYLINUX_LIBRARIES = ["libstdc++.so.6", "libgcc_s.so.1", "libz.so.1", "librt.so.1", "libresolv.so.2"]

# A build must not tune itself to the builder's processor. A spec holds however gcc is started, and with any variables.
# Nix's database tells the host from the sandbox, so that `nix develop` keeps an ordinary gcc.
# gcc has turned -mcpu into -mtune before it reads this.
_IGNORE_NATIVE = """
*self_spec:
+ %{%:gt(%:if-exists-then-else(/nix/var/nix/db 0 1) 0):%<march=native %<mtune=native}

"""


def _ignore_native_in_sandbox(prefix: Path) -> None:
    for compiler in prefix.glob("lib/gcc/*/*/libgcc.a"):
        specs = compiler.with_name("specs")
        specs.write_text(specs.read_text() + _IGNORE_NATIVE)


class Spec(Struct):
    packages: list[Downloaded]
    patchelf: str


def build(spec: Spec, out: Path) -> None:
    link_packages(spec.packages, out, str(out))
    if (out / "bin/bash").exists():
        (out / "bin/sh").symlink_to("bash")
    _ignore_native_in_sandbox(out)
    python = (out / "bin/python3").resolve()
    if python.exists():
        library, release = out / "lib" / python.name, python.name.removeprefix("python")
        write_tree(
            bytecode_of(entries_in(library, f"{library}/"), str(library), out, release, Spill(Path.cwd())), Path("/")
        )
    patchelf = Patchelf(spec.patchelf)
    for file in files_under(out):
        if needs_loader(file):
            patchelf.move_to_store(file, out)
    if python.exists() and (out / "lib/libstdc++.so.6").exists():
        patchelf(python, *(option for name in _MANYLINUX_LIBRARIES for option in ("--add-needed", name)))
