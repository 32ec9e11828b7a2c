"""The CUDA toolkit whose compilers run from the store."""

from pathlib import Path
from typing import Any

from rayflake_build.cuda_view import toolkit_files, write_view
from rayflake_build.programs import GLIBC, LOADER
from rayflake_build.trees import make_room

# patchelf 0.19 leaves nvcc's device compiler with overlapping segments, and it crashes. So it runs as NVIDIA ships it.
_UNPATCHED = "nvvm/bin/cicc"


def build(spec: dict[str, Any], out: Path) -> None:
    write_view(toolkit_files(spec["wheels"]), spec["prefix"], out)
    toolchain = spec["toolchain"]
    for wheel in spec["wheels"]:
        if program := toolkit_files([wheel]).get(_UNPATCHED):
            launcher = make_room(out / _UNPATCHED)
            command = f"{LOADER} --library-path {GLIBC}:{toolchain}/lib {wheel}/{program}"
            launcher.write_text(f'#!{toolchain}/bin/bash\nexec {command} "$@"\n')
            launcher.chmod(0o755)
