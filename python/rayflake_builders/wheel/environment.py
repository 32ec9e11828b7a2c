"""Joins installed wheels into a virtual environment that runs from the store."""

from pathlib import Path

from msgspec import Struct

from rayflake_builders.patchelf import Patchelf, needs_loader
from rayflake_core.trees import copy_file, files_under, make_room


class Spec(Struct, rename="camel"):
    prefix: str
    python_version: str
    patchelf: str
    wheels: list[str]


def build(spec: Spec, out: Path) -> None:
    prefix = Path(spec.prefix)
    python = f"python{spec.python_version}"
    shebang = f"#!/usr/bin/{python}".encode()
    patchelf = Patchelf(spec.patchelf)
    for wheel in map(Path, spec.wheels):
        for file in files_under(wheel):
            target = out / file.relative_to(wheel)
            if needs_loader(file):
                copy_file(file, target)
                patchelf.move_to_store(target, prefix)
            elif file.parent == wheel / "bin" and file.read_bytes().startswith(shebang):
                copy_file(file, target)
                target.write_bytes(file.read_bytes().replace(shebang, f"#!{out}/bin/python".encode(), 1))
            else:
                # Files are linked and folders are real: wheels reach each other through $ORIGIN/../..
                make_room(target).symlink_to(file)
    for name in ("python", "python3", python):
        make_room(out / "bin" / name).symlink_to(prefix / "bin" / python)
    (out / "lib" / python / "site-packages").mkdir(parents=True, exist_ok=True)
    (out / "pyvenv.cfg").write_text(f"home = {prefix}/bin\ninclude-system-site-packages = false\n")
