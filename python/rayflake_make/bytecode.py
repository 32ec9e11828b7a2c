"""Byte-compiling with this machine's build of the image's Python."""

import os
import posixpath
import struct
import subprocess
from collections.abc import Mapping
from pathlib import Path

from rayflake_core.layers.sources import Content, content_of, target_of
from rayflake_core.layers.tar import Entry
from rayflake_core.programs import check_exit
from rayflake_make.host import command_for
from rayflake_make.spill import Spill
from rayflake_make.threads import in_threads

PYTHON = "program:python"

# marshal's output depends on what its process has seen. So each gets a fixed run of the sorted files.
_FILES_IN_A_RUN = 300
_LENGTH = struct.Struct("<I")
# It imports only what is built in, which saves most of a start. Like pip, it skips bad syntax.
# The flags say "hash-based and checked": layers have no real times, and a file edited in a container must count.
# A NaN that the compiler has computed has another sign on each CPU, so its file is left for the import to compile.
_COMPILE = r"""
import _imp, _warnings, marshal, sys
from _frozen_importlib_external import MAGIC_NUMBER
_warnings.filters.insert(0, ("ignore", None, Warning, None, 0))
read, write = sys.stdin.buffer.read, sys.stdout.buffer.write
def take():
    return read(int.from_bytes(read(4), "little"))
while path := take():
    source = take()
    try:
        code = compile(source, path.decode(errors="surrogateescape"), "exec", dont_inherit=True)
        body = marshal.dumps(code)
    except (SyntaxError, ValueError, RecursionError, OverflowError, MemoryError):
        body = b""
    if body and not any(bytes(6) + sign in body for sign in (b"\xf8\x7f", b"\xf8\xff")):
        digest = _imp.source_hash(int.from_bytes(MAGIC_NUMBER, "little"), source)
        write((len(body) + 16).to_bytes(4, "little") + MAGIC_NUMBER + b"\3\0\0\0" + digest + body)
    else:
        write(bytes(4))
sys.stdout.buffer.flush()
"""


def _compile(python: Path, sources: Mapping[str, Content], spill: Spill) -> Path:
    program, asked, answered = spill.new_path(), spill.new_path(), spill.new_path()
    # For `-c`, Python would import more of its library.
    program.write_text(_COMPILE)
    with asked.open("w+b") as questions, answered.open("wb") as answers:
        for path, source in sources.items():
            for text in (path.encode(errors="surrogateescape"), content_of(source)):
                questions.write(_LENGTH.pack(len(text)) + text)
        questions.seek(0)
        command = [*command_for(python / "bin/python3"), "-BsS", "-X", "utf8", str(program)]
        result = subprocess.run(
            command, stdin=questions, stdout=answers, stderr=subprocess.PIPE, env={"PYTHONHASHSEED": "0"}, cwd="/"
        )
    asked.unlink()
    check_exit(result.returncode, result.stderr.decode(errors="replace"), f"byte-compile {min(sources)}")
    return answered


def bytecode_of(
    entries: Mapping[str, Entry], folder: str, python: Path, release: str, spill: Spill
) -> dict[str, Entry]:
    """For the modules below `folder`, all by their paths in the image. `python` is a prefix of that `release`."""
    sources = [
        (path, source)
        for path, (source, _, _) in sorted(entries.items())
        if path.endswith(".py") and path.startswith(f"{folder}/") and source is not None and target_of(source) is None
    ]
    runs = [dict(sources[at : at + _FILES_IN_A_RUN]) for at in range(0, len(sources), _FILES_IN_A_RUN)]
    compiled, ending = {}, f".cpython-{release.replace('.', '')}.pyc"
    answers = in_threads(lambda run: _compile(python, run, spill), runs, min(os.cpu_count() or 1, 4))
    for run, answered in zip(runs, answers, strict=True):
        with answered.open("rb") as file:
            for path in run:
                if content := file.read(*_LENGTH.unpack(file.read(_LENGTH.size))):
                    parent, name = posixpath.split(path)
                    compiled[f"{parent}/__pycache__/{name[:-3]}{ending}"] = Entry(spill.keep([content]), 0o644)
        answered.unlink()
    return compiled
