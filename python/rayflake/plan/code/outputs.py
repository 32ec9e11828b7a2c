"""Knowing what rayflake itself wrote. In the next image it would move the digest, and so be out of date at once."""

import os
import re
from contextlib import suppress
from pathlib import Path

_START = 2048
_SIGNS = re.compile(
    # A manifest's header
    rb"\A(# Written by this command[^\n]*\n)?# +rayflake manifest "
    # The two kinds of SBOM
    rb'|\A\{.*("creators": \[\s*"Tool: rayflake"|"bomFormat": "CycloneDX".*"name": "rayflake")'
    # The JSON of build, of plan and of diff
    rb'|\A\{\s*"version": 1,\s*("digest": "sha256:\w+",\s*"references"|"image": "[\w-]+",\s*"lock")'
    rb'|\A\{\s*"a": \{\s*"reference".*"identical": ',
    re.DOTALL,
)


def _is_being_written(file: Path) -> bool:
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.path.samestat(os.fstat(descriptor), file.stat()):
                return True
    return False


def is_own_output(file: Path, content: bytes) -> bool:
    if file.suffix not in (".json", ".yaml", ".yml"):
        return _is_being_written(file)
    # No JSON is empty, but for one that `| tee` has just opened.
    is_opened = file.suffix == ".json" and not content and not file.with_name("__init__.py").exists()
    return is_opened or bool(_SIGNS.search(content[:_START].replace(b"\r", b""))) or _is_being_written(file)
