"""How much code an image may hold."""

import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from rayflake_core.errors import UserError

MAX_FILES = 50_000
MAX_BYTES = 500 * 2**20


def excess(files: Iterable[str]) -> str | None:
    """Which limit the files are over, if any."""
    files = list(files)
    if len(files) > MAX_FILES:
        return f"the included code has {len(files):,} files, and the limit is {MAX_FILES:,}."
    sizes = Counter({file: os.lstat(file).st_size for file in files})
    if sizes.total() <= MAX_BYTES:
        return None
    largest, size = sizes.most_common(1)[0]
    return (
        f"the included code is {sizes.total() >> 20:,} MiB, and the limit is {MAX_BYTES >> 20} MiB. "
        f"The largest file is {largest} ({size >> 20:,} MiB)."
    )


def check_amount(files: Iterable[str], settings_file: Path) -> None:
    if problem := excess(files):
        raise UserError(
            f"{problem} Narrow `include` or add to `exclude` in {settings_file}; data belongs on a volume or in S3."
        )
