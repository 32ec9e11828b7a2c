"""Reading a layer's file, whether it is in memory or on the disk."""

import hashlib
import io
import os
from pathlib import Path
from typing import IO, cast

from rayflake_core.layers.tar import Entry, Link
from rayflake_core.trees import files_under, plain_mode

Content = Path | bytes


def target_of(source: Content) -> str | None:
    """None for what is no link. Path.readlink would tidy the target."""
    if isinstance(source, Link):
        return os.fsdecode(source)
    return os.readlink(source) if isinstance(source, Path) and source.is_symlink() else None  # noqa: PTH115


def opened(source: Content) -> IO[bytes]:
    return io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")


def content_of(source: Content) -> bytes:
    return source if isinstance(source, bytes) else source.read_bytes()


def sha256_in(source: Content) -> str:
    """Of a file's content, or of where a link leads."""
    if (target := target_of(source)) is not None:
        return hashlib.sha256(b"link\0" + os.fsencode(target)).hexdigest()
    with opened(source) as file:
        return hashlib.file_digest(cast(io.BytesIO, file), "sha256").hexdigest()


def entries_in(folder: Path, start: str = "") -> dict[str, Entry]:
    files = files_under(folder)
    return {f"{start}{file.relative_to(folder)}": Entry(file, plain_mode(file.lstat().st_mode)) for file in files}
