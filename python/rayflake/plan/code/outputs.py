"""Knowing what rayflake itself wrote. In the next image it would move the digest, and so be out of date at once."""

import os
import re
from contextlib import suppress
from pathlib import Path

from rayflake_core.layers.tar import FILE_TIME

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
# The header of a SIF or of a squashfs, up to the time that rayflake gives it.
_IMAGE_AS_FILE = re.compile(rb"(.{32}SIF_MAGIC.{23}|hsqs.{4})" + re.escape(FILE_TIME.to_bytes(4, "little")), re.DOTALL)


def own_output_streams() -> set[tuple[int, int]]:
    """The device and the inode of what this process is writing to."""
    found = set()
    for descriptor in (1, 2):
        with suppress(OSError):
            status = os.fstat(descriptor)
            found.add((status.st_dev, status.st_ino))
    return found


def is_own_output(path: str, content: bytes) -> bool:
    if not path.endswith((".json", ".yaml", ".yml")):
        return bool(_IMAGE_AS_FILE.match(content))
    # No JSON is empty, but for one that `| tee` has just opened.
    is_opened = path.endswith(".json") and not content and not Path(path).with_name("__init__.py").exists()
    return is_opened or bool(_SIGNS.search(content[:_START].replace(b"\r", b"")))


def is_own_file(file: Path) -> bool:
    """As `is_own_output`, for a file that has not been read, and that this process may be writing to."""
    if not file.is_file() or not os.access(file, os.R_OK):
        return False
    with file.open("rb") as stream:
        status = os.fstat(stream.fileno())
        return (status.st_dev, status.st_ino) in own_output_streams() or is_own_output(str(file), stream.read(_START))
