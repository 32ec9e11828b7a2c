"""Runs as root in the stock image, and prints start-profile.json: what Ray and then a training run read.

The kernel's page cache is the witness, so mapped libraries count page by page.
"""

import ctypes
import json
import mmap
import os
import re
import subprocess
import sys
from pathlib import Path

from rayflake_make.lazy.start_profile import LARGEST_WHOLE_FILE, STAGES, joined, portable

HERE = Path(__file__).parent
COMMANDS = dict(zip(STAGES, ([HERE / "start-ray.sh"], ["python", HERE / "train.py"]), strict=True))
_SHORTEST_GAP = 2**19
_LIBC = ctypes.CDLL(None, use_errno=True)


def image_files():
    paths = (Path(folder, name) for folder, _, names in os.walk("/usr") for name in names)
    return {path: path.stat().st_size for path in paths if not path.is_symlink() and path.stat().st_size}


def forget(path):
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def cached_pages(path, size):
    """A byte for each page, which is 1 if the page is in the cache."""
    pages = ctypes.create_string_buffer(-(-size // mmap.PAGESIZE))
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY) as mapped:
        address = ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(mapped)))
        assert _LIBC.mincore(address, ctypes.c_size_t(size), pages) == 0, os.strerror(ctypes.get_errno())
    return pages.raw


def entry(name, size, before, now):
    """None if the stage read nothing new."""
    if size <= LARGEST_WHOLE_FILE:
        return name if any(now) and not any(before) else None
    new = bytes(is_cached > was_cached for was_cached, is_cached in zip(before, now, strict=False))
    runs = [(run.start() * mmap.PAGESIZE, min(size, run.end() * mmap.PAGESIZE)) for run in re.finditer(b"\1+", new)]
    return [name, size, joined(runs, _SHORTEST_GAP)] if runs else None


def cached_during(command, files, before):
    """The pages of `before`, and all that are cached as the command runs: some kernels soon drop an idle page."""
    seen, has_ended = dict(before), False
    with subprocess.Popen(command, stdout=sys.stderr) as process:
        while not has_ended:
            has_ended = process.poll() is not None
            for path, size in files.items():
                if 1 in (pages := cached_pages(path, size)):
                    seen[path] = bytes(map(max, seen[path], pages))
    assert process.returncode == 0, command
    return seen


def record():
    files, profile = image_files(), {}
    os.sync()
    for path in files:
        forget(path)
    seen = {path: bytes(size // mmap.PAGESIZE + 1) for path, size in files.items()}
    for stage, command in COMMANDS.items():
        before, seen = seen, cached_during(command, files, seen)
        folders = profile[stage] = {}
        for path, size in sorted(files.items()):
            if found := entry(portable(path.name), size, before[path], seen[path]):
                folders.setdefault(portable(str(path.parent)), []).append(found)
    return profile


def as_text(profile):
    """A line for each folder, so that a renewal can be read as a diff."""

    def table(rows):
        return "{\n" + ",\n".join(f"{json.dumps(name)}: {text}" for name, text in rows) + "\n}"

    def lines(folders):
        return ((folder, json.dumps(files, separators=(",", ":"))) for folder, files in folders.items())

    return table((stage, table(lines(folders))) for stage, folders in profile.items())


if __name__ == "__main__":
    print(as_text(record()))
