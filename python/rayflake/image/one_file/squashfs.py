"""A tar stream as a squashfs, by the pinned sqfstar."""

import os
import subprocess
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from rayflake_core.errors import UserError
from rayflake_core.layers.tar import FILE_TIME
from rayflake_make.host import command_for

# Apptainer before 1.4 calls zstd corrupt, and warns at each start of all but gzip. Any kernel reads gzip.
COMPRESSION = ("-comp", "gzip", "-Xcompression-level", "4")
# Under either runtime a container runs as whoever starts it, so the image's own user means nothing.
_SAME_EVERYWHERE = ("-repro-time", str(FILE_TIME), "-all-root", "-root-mode", "755", "-no-xattrs")
# By itself it takes a quarter of the machine's memory and every core, which a login node gives to nobody.
_MEMORY, _MOST_CORES = "512M", 16


def write_squashfs(sqfstar: Path, tar: Iterable[bytes], file: Path, offset: int) -> None:
    command = [*command_for(sqfstar), *COMPRESSION, *_SAME_EVERYWHERE, "-offset", str(offset), "-mem", _MEMORY]
    command += ["-processors", str(min(os.cpu_count() or 1, _MOST_CORES)), "-exit-on-error", "-quiet", "-no-progress"]
    with tempfile.TemporaryFile() as said:
        # It gets no variables, since SOURCE_DATE_EPOCH and another zlib would each change the bytes.
        process = subprocess.Popen(
            [*command, file.absolute()], stdin=subprocess.PIPE, stdout=said, stderr=said, env={}, bufsize=2**20
        )
        assert process.stdin
        try:
            with suppress(BrokenPipeError), process.stdin as pipe:
                pipe.writelines(tar)
        except BaseException:
            process.kill()
            raise
        finally:
            status = process.wait()
        if status:
            said.seek(0)
            words = said.read().decode(errors="replace").strip() or f"nothing, and ended with status {status}"
            raise UserError(f"the image is built, but could not be written to {file.parent}.\nsqfstar said: {words}")
