"""The variables that `conda activate` would set for some packages."""

import json
import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

# Stands for the image's own PATH, in a value that extends it.
OLD_PATH = "\0PATH\0"
# The shell's own variables, and what scripts keep for `conda deactivate`.
_NOT_FOR_THE_IMAGE = re.compile(r"_.*|PWD|OLDPWD|SHLVL|CONDA_.*|.*_CONDA_BACKUP|.*_BACKUP|.*_OLD")
# A script that fails is passed over, as conda does.
_SOURCE_ALL = 'for script; do . "$script" >/dev/null; done; exec "${BASH%/*}/env" -0'


def _in_order(packages: Sequence[Path], pattern: str) -> list[Path]:
    return sorted((file for package in packages for file in package.glob(pattern)), key=lambda file: file.name)


def activated_variables(packages: Sequence[Path], prefix: Path, shell: Path) -> dict[str, str]:
    """`packages` are the folders that each is linked in, and `prefix` stands in for /usr, with all their files."""
    start = {"CONDA_PREFIX": str(prefix), "PATH": f"{shell}/bin"}
    for declared in _in_order(packages, "etc/conda/env_vars.d/*.json"):
        start |= json.loads(declared.read_bytes())
    scripts = _in_order(packages, "etc/conda/activate.d/*.sh")
    command: list[str | Path] = [shell / "bin/bash", "-c", _SOURCE_ALL, "activate", *scripts]
    listed = subprocess.run(command, env=start, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE).stdout
    variables = dict(os.fsdecode(entry).split("=", 1) for entry in listed.split(b"\0") if entry)
    return {
        name: value.replace(str(prefix), "/usr").replace(f"{shell}/bin", OLD_PATH)
        for name, value in sorted(variables.items())
        if not _NOT_FOR_THE_IMAGE.fullmatch(name)
    }
