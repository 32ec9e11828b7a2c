"""Compresses a layer's tar with the seed's programs."""

import hashlib
import subprocess
from collections.abc import Mapping
from pathlib import Path

from rayflake_core.layers.tar import Entry, members_of, tar_chunks
from rayflake_core.programs import SEED, check_exit, on_seed

# Each setting is part of the digest. zstd's output is the same for any thread count but --single-thread.
_COMPRESSORS = {
    "zstd": [*on_seed(SEED / "bin/zstd"), "-4", "--zstd=wlog=23", "-T2", "-cq"],
    "gzip": [
        *on_seed(SEED / "bin/python3"),
        "-I",
        "-c",
        "import gzip, shutil, sys\n"
        "with gzip.GzipFile('', 'wb', 6, sys.stdout.buffer, 0) as out: shutil.copyfileobj(sys.stdin.buffer, out)",
    ],
}
# 2^27 bytes is the largest window that decoders take unasked.
_LONG_WINDOW = ["--long=27", "--zstd=wlog=27"]


def write_blob(entries: Mapping[str, Entry], blob: Path, compression: str, *, long_window: bool = False) -> str:
    """Returns the digest of the tar before compression."""
    command = _COMPRESSORS[compression] + (_LONG_WINDOW if long_window else [])
    digest = hashlib.sha256()
    with (
        blob.open("wb") as output,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, stderr=subprocess.PIPE) as compressor,
    ):
        assert compressor.stdin
        try:
            for chunk in tar_chunks(members_of(entries)):
                digest.update(chunk)
                compressor.stdin.write(chunk)
        except BrokenPipeError:
            pass  # Its exit status says why.
        errors = compressor.communicate()[1].decode(errors="replace")
        check_exit(compressor.returncode, errors, "write the layer")
    return digest.hexdigest()
