"""Running grype, cosign and the container engines."""

import os
import shutil
import subprocess
from collections.abc import Collection, Mapping
from pathlib import Path

from rayflake_core.errors import UserError


def require(*programs: str) -> None:
    if missing := [program for program in programs if shutil.which(program) is None]:
        raise UserError(
            f"{' and '.join(missing)} must be on PATH. Run rayflake from its flake, which brings them "
            f"(`nix run FLAKE#rayflake -- ...`), or install conda-forge's: `pixi global install {' '.join(missing)}`."
        )


def output_of(
    program: str,
    *arguments: str | Path,
    failure: str,
    environment: Mapping[str, str] | None = None,
    accept: Collection[int] = (0,),
) -> bytes:
    """If the program fails, the error is `failure` followed by the program's own words."""
    require(program)
    env = {**os.environ, "NO_COLOR": "1", **(environment or {})}
    result = subprocess.run([program, *arguments], stdin=subprocess.DEVNULL, capture_output=True, env=env)
    if result.returncode not in accept:
        raise UserError(f"{failure}\n{program} said: {result.stderr.decode(errors='replace').strip()}")
    return result.stdout
