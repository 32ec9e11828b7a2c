"""Where a user's files are kept, and replacing one so that a failure leaves the old one whole."""

import os
import stat
import sys
from contextlib import suppress
from pathlib import Path

# On Linux it leads into /proc and holds links. On macOS it does neither.
_DESCRIPTORS = Path("/dev/fd")


def state_home() -> Path:
    """For what belongs to the user and to no project."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "rayflake")


def write_atomically(path: Path, content: bytes) -> None:
    """Only a plain file is replaced. A pipe, a device or one of our own descriptors is written to."""
    try:
        old = None
        with suppress(FileNotFoundError):
            old = path.stat()
        if old and (descriptor := _own_descriptor(path)) is not None:
            sys.stdout.flush()
            with os.fdopen(descriptor, "wb", closefd=False) as stream:
                stream.write(content)
        elif old and not stat.S_ISREG(old.st_mode):
            path.write_bytes(content)
        else:
            _replace(path.resolve(), content, old)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def _own_descriptor(path: Path) -> int | None:
    """The one that /dev/stdout or /dev/fd/N stands for. The file behind it may hold other output too."""
    while (folder := path.parent.resolve()) != _DESCRIPTORS.resolve():
        if not path.is_symlink():
            return None
        path = folder / path.readlink()
    return int(path.name)


def _replace(target: Path, content: bytes, old: os.stat_result | None) -> None:
    partial = target.with_name(f".{target.name[:50]}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as stream:
            if old:
                # Under sudo, the file would become root's.
                with suppress(OSError):
                    os.chown(partial, old.st_uid, old.st_gid)
                partial.chmod(old.st_mode)
            stream.write(content)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
