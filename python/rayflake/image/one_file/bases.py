"""An image without its code as one file in a shared folder, for jobs that lay the code over it."""

import fcntl
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from rayflake.image.downloads import Downloads
from rayflake.image.host_programs import sqfstar
from rayflake.image.one_file.runtimes import MOUNT_POINTS, Kind, runtime_files
from rayflake.image.one_file.writing import write_file
from rayflake.image.parts import Base, Part
from rayflake.image.state import key_of
from rayflake.registry.faults import in_parallel
from rayflake_core.layers.sources import sha256_in
from rayflake_core.layers.tar import Entry


@contextmanager
def _taking_turns(lock: Path) -> Iterator[None]:
    """It only saves work. Where a shared disk has no locks, each writer makes the same file."""
    with ExitStack() as stack:
        with suppress(OSError):
            fcntl.flock(stack.enter_context(lock.open("ab")), fcntl.LOCK_EX)
        try:
            yield
        finally:
            with suppress(OSError):
                lock.unlink()


def base_file(base: Base, folder: Path, kind: Kind, downloads: Downloads, extras: Mapping[str, Entry] = {}) -> Path:
    """It is written only if the folder lacks it. `extras` are mount points and small files, below no link."""
    settings = base.with_record("config.json").document("config.json")
    records = [part.layer.records["layer"] for part in base.layers]
    added = [
        (path, entry.mode, entry.source is not None and sha256_in(entry.source))
        for entries in (runtime_files(kind, settings, None), MOUNT_POINTS, extras)
        for path, entry in sorted(entries.items())
    ]
    key = key_of([record["diff_ids"] for record in records], settings, added)
    if not (file := folder / f"base-{key[:32]}.{kind}").exists():
        folder.mkdir(parents=True, exist_ok=True)
        with _taking_turns(file.with_name(f".{file.name}.lock")):
            if not file.exists():
                blobs = zip(in_parallel(Part.blob, base.layers), (each["mediatype"] for each in records), strict=True)
                write_file(file, kind, list(blobs), settings, sqfstar(downloads), extras=extras)
    # Its time says when a job last asked for it. Another user's can't be touched.
    with suppress(OSError):
        os.utime(file)
    return file
