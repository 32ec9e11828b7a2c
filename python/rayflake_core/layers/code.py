"""The layer with a project's code, in /workspace, where its own packages are installed as editable.

Nix and the CLI both write it here, on any system and any Python, and must get the same bytes.
"""

import hashlib
import json
import posixpath
import re
import struct
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import zstandard

from rayflake_core.layers.compression import GZIP_HEADER, in_even_pieces, require_pinned_zstd
from rayflake_core.layers.layout import write_record
from rayflake_core.layers.sources import entries_in
from rayflake_core.layers.tar import Entry, folders_above, members_of, tar_chunks

_ZSTD_LEVEL = 3
_LONGEST_STORED_BLOCK = 2**16 - 1

# Ray puts an uploaded working_dir on PYTHONPATH, which is enough for a flat layout alone. This line of a .pth file
# adds its source folders too, ahead of the image's.
_UPLOADED_FIRST = (
    "import os, sys; sys.path += [os.path.join(entry, root) for entry in os.environ.get('PYTHONPATH', '').split(':')"
    " if '/working_dir_files/' in entry for root in {roots!a}]\n"
)


class Installed(NamedTuple):
    """One of the project's own packages."""

    # What it has outside /workspace, by path.
    entries: Mapping[str, Entry]
    # The folders that it is imported from, below /workspace.
    roots: Sequence[str]
    # What its backend wrote beside the source, named from /workspace.
    generated: Mapping[str, Entry] = {}


def installed_by_backend(result: Path) -> Installed:
    """`result` is what rayflake_builders/wheel/editable.py wrote."""
    roots = json.loads((result / "result.json").read_bytes())["roots"]
    # A copy of it has no empty folder.
    generated = entries_in(result / "generated") if (result / "generated").exists() else {}
    return Installed(entries_in(result / "installed", "/usr/"), roots, generated)


def _path_file(roots: Iterable[str]) -> bytes:
    # A line break would start a line of the .pth file that Python runs.
    names = [name for name in dict.fromkeys(map(posixpath.normpath, roots)) if not re.search(r"[\r\n]", name)]
    below = [name for name in names if name != "."]
    lines = [_UPLOADED_FIRST.format(roots=below)] if below else []
    lines += ["/workspace\n" if name == "." else f"/workspace/{name}\n" for name in names]
    return "".join(lines).encode(errors="surrogateescape")


def code_entries(files: Mapping[str, Entry], own: Sequence[Installed], python: str, ids: str) -> dict[str, Entry]:
    """`files` are named from /workspace."""
    entries = {path: entry for package in own for path, entry in package.entries.items()}
    files = {**files, **{name: entry for package in own for name, entry in package.generated.items()}}
    folders = folders_above(files)
    if roots := [root for package in own for root in package.roots] + ["src"] * ("src" in folders or "src" in files):
        entries[f"/usr/lib/python{python}/site-packages/workspace.pth"] = Entry(_path_file(roots), 0o644)
    entries |= {f"/workspace/{name}": Entry(entry.source, entry.mode, ids) for name, entry in files.items()}
    # Open to all, since a pod may run under any id.
    return entries | dict.fromkeys(
        ["/workspace", *(f"/workspace/{name}" for name in folders)], Entry(None, 0o1777, ids)
    )


def _in_zstd(chunks: Iterable[bytes]) -> Iterator[bytes]:
    require_pinned_zstd()
    compressor = zstandard.ZstdCompressor(level=_ZSTD_LEVEL, write_checksum=True).compressobj()
    yield from map(compressor.compress, chunks)
    yield compressor.flush()


def _in_gzip(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Stored, not compressed: each system's zlib compresses in its own way."""
    checksum = size = 0
    yield GZIP_HEADER
    for chunk in chunks:
        checksum, size = zlib.crc32(chunk, checksum), size + len(chunk)
        for start in range(0, len(chunk), _LONGEST_STORED_BLOCK):
            block = chunk[start : start + _LONGEST_STORED_BLOCK]
            yield struct.pack("<BHH", 0, len(block), len(block) ^ 0xFFFF) + block
    yield struct.pack("<BHHII", 1, 0, 0xFFFF, checksum, size % 2**32)


def write_code_layer(entries: Mapping[str, Entry], out: Path, compression: str) -> None:
    digest = hashlib.sha256()

    def tar() -> Iterator[bytes]:
        for piece in in_even_pieces(tar_chunks(members_of(entries))):
            digest.update(piece)
            yield piece

    out.mkdir()
    with (out / "layer").open("wb") as blob:
        blob.writelines({"zstd": _in_zstd, "gzip": _in_gzip}[compression](tar()))
    write_record("code", out, compression, digest.hexdigest())


def write_summary(entries: Mapping[str, Entry], out: Path) -> None:
    # Imported late: most code has no library to audit.
    from rayflake_core.audit.summary import summarize

    claims = ((path, source, "project") for path, (source, _, _) in entries.items() if source is not None)
    (out / "summary.json").write_text(json.dumps(summarize(claims), separators=(",", ":")))
