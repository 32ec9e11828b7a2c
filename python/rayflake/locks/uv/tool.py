"""Running uv."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from rayflake.locks.uv.release import uv_for, uv_to_export
from rayflake.model.project import Project
from rayflake_core.errors import UserError, redact

# uv wants an interpreter of the project's version even to compare a lock with its project. This one is the CLI's own
# Python under that version's name. It answers uv's query and runs nothing else, so none of the project's code runs.
_QUERY_ONLY = """\
import platform, sys
version, sys.executable, *_, code = sys.argv[1:]
if "get_interpreter_info" not in code:
    sys.exit(1)
sys._base_executable = sys.executable
platform.python_version = lambda: version
platform.python_version_tuple = lambda: tuple(version.split("."))
exec(code)
"""
# Each would make a command do something else than it is asked to.
_UNWANTED_VARIABLE = re.compile(
    "UV_(FROZEN|LOCKED|PROJECT|PYTHON|WORKING_DIR|DEV|NO_(DE[VF].*|EDITABLE|GROUP|SOURCES.*|PROJECT))"
)


def run_uv(
    project: Project, *arguments: str | Path, cwd: Path | None = None, variables: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """In the workspace's root, unless `cwd` says otherwise."""
    program = uv_to_export(project) if arguments[0] == "export" else [uv_for(project)]
    environment = {name: value for name, value in os.environ.items() if not _UNWANTED_VARIABLE.fullmatch(name)}
    return subprocess.run(
        [*program, "--color=never", "--no-progress", "--no-python-downloads", *arguments],
        input="",
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        cwd=cwd or project.workspace.root,
        # Its messages are searched, and it would break their lines at COLUMNS.
        env=environment | {"UV_NO_WRAP": "1"} | dict(variables or {}),
    )


def words_of(result: subprocess.CompletedProcess[str]) -> str:
    lines = [line for line in result.stderr.splitlines() if not line.startswith(("DEBUG", "Using CPython"))]
    return redact("\n".join(lines).strip())


def output_of(result: subprocess.CompletedProcess[str], failure: str) -> str:
    if result.returncode:
        raise UserError(f"{failure}\nuv said: {words_of(result)}")
    return result.stdout


@contextmanager
def query_only_python(version: str) -> Iterator[tuple[Path, dict[str, str]]]:
    """Yields its path, and the variables that it needs."""
    with tempfile.TemporaryDirectory() as scratch:
        program, shell = Path(scratch, "python"), shutil.which("sh") or "/bin/sh"
        program.write_text(f'#!{shell}\nexec "$REAL_PYTHON" -IS -c "$QUERY" {version} "$0" "$@"\n')
        program.chmod(0o755)
        yield program, {"REAL_PYTHON": sys.executable, "QUERY": _QUERY_ONLY}
