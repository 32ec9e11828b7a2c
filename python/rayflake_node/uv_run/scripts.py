"""What `uv run` takes its command for, and the dependencies that a script lists (PEP 723)."""

import os
import re
import zipfile
from pathlib import Path
from typing import Any

from rayflake_node.uv_run.line import Line
from rayflake_node.uv_run.projects import table_in

_BLOCK = re.compile(r"(?m)^# /// script\r?\n((?:#(?: .*)?\r?\n)*)# ///\r?$")


def script_of(line: Line, folder: Path) -> Path | None:
    """The file whose own dependencies count. That of `uv run python FILE` is none."""
    if not line.command or line.has("--module") or not os.path.isfile(file := folder / line.command[0]):  # noqa: PTH113
        return None
    return file if line.has("--script", "--gui-script") or file.suffix.lower() in (".py", ".pyc", ".pyw") else None


def inline_metadata(text: str, file: Path) -> dict[str, Any] | None:
    block = _BLOCK.search(text)
    return table_in(re.sub(r"(?m)^# ?", "", block[1]), file) if block else None


def command_of(line: Line, programs: Path) -> list[str]:
    """It starts in the current folder. `programs` has the environment's own."""
    target = Path(line.command[0])
    if line.has("--module"):
        return ["python", "-m", *line.command]
    is_package = os.path.isfile(target / "__main__.py") and not os.path.isfile(programs / target)  # noqa: PTH113
    if line.has("--script", "--gui-script") or script_of(line, Path()) or is_package or zipfile.is_zipfile(target):
        return ["python", *line.command]
    return list(line.command)
