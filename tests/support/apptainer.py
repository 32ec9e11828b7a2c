"""The pinned Apptainer. It is not setuid, so it runs with `--userns`; a user who lacks /dev/fuse adds `--unsquash`."""

from functools import cache
from pathlib import Path

from support.nix import build_expression
from support.sandbox import SCOPE


@cache
def pinned_apptainer():
    """The program. Its helpers, such as unsquashfs, stand beside it and belong on PATH."""
    return Path(build_expression(SCOPE + "tools.apptainer").stdout.strip(), "bin/apptainer")
