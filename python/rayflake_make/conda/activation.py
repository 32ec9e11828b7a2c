"""The variables that `conda activate` would set for some packages.

Outside the sandbox, bash reads the scripts in its restricted mode, where it can start no program and write no file.
That is enough for most. One that asks for more, or looks at the machine, needs the sandbox.
"""

import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from rayflake_core.layers.sources import content_of, target_of
from rayflake_core.layers.tar import Entry
from rayflake_make.environment import OLD_PATH
from rayflake_make.recipe import NeedsSandbox, Supplies
from rayflake_make.spill import write_tree

# The shell's own variables, and what scripts keep for `conda deactivate`.
_NOT_FOR_THE_IMAGE = re.compile(r"_.*|PWD|OLDPWD|SHLVL|PATH|CONDA_.*|.*_CONDA_BACKUP|.*_BACKUP|.*_OLD")
# A restricted shell may not set PATH, so the scripts get it under this name.
_PATH, _STANDS_FOR_PATH = "RAYFLAKE_PATH", "/rayflake-path"
_LOOKS_OUTSIDE = re.compile(
    rb"""<|~|(?<![\w}"'$/*%#.-])/\w|(?<=\s["'])/\w|\$\{?(RANDOM|BASH|HOST|OSTYPE|MACHTYPE|E?UID|PWD|\$|0)"""
)
# A script that fails is passed over, as conda does.
_SOURCE_ALL = r"""
for _script; do . "$_script"; done
printf '\0variables\0'
unset IFS
for _name in $(compgen -e); do printf '%s=%s\0' "$_name" "${!_name}"; done
"""
_RESTRICT = "enable -n eval kill trap\nset -r"


def _in_order(entries: Mapping[str, Entry], pattern: str) -> dict[str, bytes]:
    found = ((path, entry.source) for path, entry in sorted(entries.items()) if re.fullmatch(pattern, path))
    return {path: content_of(source) for path, source in found if source is not None and target_of(source) is None}


def _run(scripts: Mapping[str, bytes], start: dict[str, str], folder: Path, shell: Path | None) -> dict[str, str]:
    for number, text in enumerate(scripts.values()):
        (folder / f"{number}.sh").write_bytes(re.sub(rb"\bPATH\b", _PATH.encode(), text))
    bash = shell / "bin/bash" if shell else shutil.which("bash")
    is_plain = not any(_LOOKS_OUTSIDE.search(re.sub(rb"(?m)^\s*#.*", b"", text)) for text in scripts.values())
    if bash and (shell or is_plain):
        program = ("" if shell else _RESTRICT) + _SOURCE_ALL
        result = subprocess.run(
            [bash, "--norc", "-c", program, "activate", *(f"{number}.sh" for number in range(len(scripts)))],
            env=start | {"PATH": f"{shell or folder}/bin"},
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        if shell or not (result.stderr or result.returncode):
            listed = result.stdout.rpartition(b"\0variables\0")[2].split(b"\0")
            return dict(os.fsdecode(entry).split("=", 1) for entry in listed if b"=" in entry)
    raise NeedsSandbox(f"the activation scripts {', '.join(path.rpartition('/')[2] for path in scripts)}")


def activated_variables(entries: Mapping[str, Entry], supplies: Supplies) -> dict[str, str]:
    variables = {_PATH: _STANDS_FOR_PATH}
    for declared in _in_order(entries, r"/usr/etc/conda/env_vars\.d/[^/]*\.json").values():
        variables |= {_PATH if name == "PATH" else name: value for name, value in json.loads(declared).items()}
    if scripts := _in_order(entries, r"/usr/etc/conda/activate\.d/[^/]*\.sh"):
        write_tree(entries, root := supplies.scratch / "active")
        # Not in the scratch folder, whose path may have a space.
        with tempfile.TemporaryDirectory() as folder:
            (prefix := Path(folder, "prefix")).symlink_to(root / "usr")
            variables = _run(scripts, variables | {"CONDA_PREFIX": str(prefix)}, Path(folder), supplies.shell)
        variables = {name: value.replace(str(prefix), "/usr") for name, value in variables.items()}
    return {
        "PATH" if name == _PATH else name: value.replace(_STANDS_FOR_PATH, OLD_PATH)
        for name, value in sorted(variables.items())
        if not _NOT_FOR_THE_IMAGE.fullmatch(name)
    }
