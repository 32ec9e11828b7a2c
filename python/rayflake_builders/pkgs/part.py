"""Readies what `make install` wrote for the image: no store path, no debugging symbols, and checked."""

from pathlib import Path

from msgspec import Struct

from rayflake_builders.patchelf import Patchelf, is_dynamic
from rayflake_builders.pkgs.checks import Checker, Expectation
from rayflake_builders.wheel.from_source import without_store_paths
from rayflake_core.errors import BuildError
from rayflake_core.programs import run
from rayflake_core.trees import copy_file, files_under, matching

# libtool's records name the build's folders, and the image has no `man`.
_NEVER_USED = ["*.la", "share/man"]


class Spec(Struct, rename="camel"):
    name: str
    compiled: str
    prefix: str
    expect: dict[str, Expectation]
    patchelf: str
    toolchain: str
    library_path: list[str]


def build(spec: Spec, out: Path) -> None:
    compiled, patchelf = Path(spec.compiled), Patchelf(spec.patchelf)
    prefix = compiled / spec.prefix.lstrip("/")
    for file in files_under(compiled):
        if not file.is_relative_to(prefix):
            raise BuildError(f"{spec.name} installs /{file.relative_to(compiled)}, outside {spec.prefix}.")
        if matching(str(file.relative_to(prefix)), _NEVER_USED):
            continue
        target = out / file.relative_to(prefix)
        copy_file(file, target)
        if target.is_symlink():
            continue
        if is_dynamic(target):
            run([f"{spec.toolchain}/bin/strip", "--strip-unneeded", target], f"strip {target.name}")
            # The image's ld.so.cache has every library.
            patchelf(target, "--remove-rpath")
        target.write_bytes(without_store_paths(target.read_bytes()))

    problems = list(Checker(out, spec.toolchain, spec.library_path).problems(spec.expect))
    if problems:
        listed = "".join(f"\n  {problem}" for problem in problems)
        raise BuildError(f"{spec.name} was built, but would not work:{listed}\nMend nix/pkgs/{spec.name}.nix.")
