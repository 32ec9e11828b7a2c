"""Running one of conda-forge's programs, unpatched, on this machine."""

import re
import sys
from functools import cache
from pathlib import Path


@cache
def runs_ordinary_programs() -> bool:
    """Nix's sandbox has no loader where they look for it, and NixOS has one that only says so."""
    loaders = (file for folder in ("/lib64", "/lib") for file in Path(folder).glob("ld-linux*"))
    return sys.platform != "linux" or any(file.resolve().name.startswith("ld-") for file in loaders)


def command_for(program: Path) -> list[str]:
    """For PREFIX/bin/NAME. Without the usual loader, it gets the glibc that this Python runs on."""
    mapped = "" if runs_ordinary_programs() else Path("/proc/self/maps").read_text()
    if not (loader := re.search(r"(?m)(/.*)/ld-(linux[^/]*|[0-9.]+\.so)$", mapped)):
        return [str(program)]
    return [loader[0], "--library-path", f"{loader[1]}:{program.parents[1]}/lib", str(program)]
