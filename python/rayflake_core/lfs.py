"""Git LFS leaves a short text in a file's place until the file is fetched."""

import re

LARGEST_POINTER = 1024
_POINTER = re.compile(rb"version https://git-lfs\.github\.com/spec/v1\r?\n(.*\n)*oid sha256:\w{64}\s+size \d+\s*")


def is_lfs_pointer(content: bytes) -> bool:
    return len(content) <= LARGEST_POINTER and bool(_POINTER.fullmatch(content))
