"""What may not enter an image: too much, or a private key."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from rayflake_core.errors import UserError

MAX_FILES = 50_000
MAX_BYTES = 500 * 2**20

_KEY_HEADER = re.compile(rb"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
_LINE_BREAK = re.compile(rb"[\r\n]|\\[rn]")
_LONGEST_PREAMBLE = 4096


def holds_private_key(content: bytes) -> bool:
    """The key's body must follow its header, so that code which only handles keys is let through."""
    for header in _KEY_HEADER.finditer(content):
        lines = (line.strip() for line in _LINE_BREAK.split(content[header.end() : header.end() + _LONGEST_PREAMBLE]))
        body = next((line for line in lines if line and not re.match(rb"[\w-]{1,40}:( |$)", line)), b"")
        if re.match(rb"[A-Za-z0-9+/]{40}", body):
            return True
    return False


def excess(files: Iterable[Path]) -> str | None:
    """Which limit the files are over, if any."""
    files = list(files)
    if len(files) > MAX_FILES:
        return f"the included code has {len(files):,} files, and the limit is {MAX_FILES:,}."
    sizes = Counter({file: file.lstat().st_size for file in files})
    if sizes.total() <= MAX_BYTES:
        return None
    largest, size = sizes.most_common(1)[0]
    return (
        f"the included code is {sizes.total() >> 20:,} MiB, and the limit is {MAX_BYTES >> 20} MiB. "
        f"The largest file is {largest} ({size >> 20:,} MiB)."
    )


def check_amount(files: Iterable[Path], settings_file: Path) -> None:
    if problem := excess(files):
        raise UserError(
            f"{problem} Narrow `include` or add to `exclude` in {settings_file}; data belongs on a volume or in S3."
        )
