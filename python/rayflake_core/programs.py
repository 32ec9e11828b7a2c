"""Running unpatched programs in the sandbox, which has no loader in /lib64."""

import errno
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rayflake_core.cpu import CPU
from rayflake_core.errors import BuildError

SYSROOT = f"{CPU.conda_triplet}/sysroot"
SEED = Path(sys.base_prefix)
GLIBC = SEED / SYSROOT / "lib64"
LOADER = GLIBC / CPU.loader


def on_seed(program: Path) -> list[str]:
    """The command that runs PREFIX/bin/NAME on the seed's glibc."""
    return [str(LOADER), "--library-path", f"{GLIBC}:{program.parent.parent}/lib:{SEED}/lib", str(program)]


def check_exit(status: int, errors: str, action: str) -> None:
    if status == 0:
        return
    if os.strerror(errno.ENOSPC).lower() in errors.lower():
        raise OSError(errno.ENOSPC, errors)
    raise BuildError(f"could not {action}: {errors.strip()[-2000:]}")


def run(command: Sequence[str | Path], action: str, **options: Any) -> bytes:
    """Runs a command and returns its output. `action` completes "could not ..."."""
    result = subprocess.run(command, capture_output=True, **options)
    check_exit(result.returncode, result.stderr.decode(errors="replace"), action)
    return bytes(result.stdout)
