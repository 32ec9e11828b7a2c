"""Archives whose files go into a layer: the downloads of the `files` setting, and what a step wrote."""

import io
import posixpath
import shutil
import stat
import tarfile
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO

import zstandard
from msgspec import Struct

from rayflake_core.errors import BuildError
from rayflake_core.layers.limits import why_no_layer_holds
from rayflake_core.layers.tar import Entry
from rayflake_core.trees import plain_mode
from rayflake_make.spill import Spill

_AR_MAGIC, _AR_HEADER = b"!<arch>\n", 60
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


class _NotHeld(Exception):
    """A member that no layer can hold."""


class Archive(Struct, frozen=True):
    sha256: str
    target: str
    strip: int


def _on_disk(content: IO[bytes], spill: Spill, size: int | None = None) -> Path:
    with (path := spill.new_path()).open("wb") as file:
        shutil.copyfileobj(content, file)
        file.truncate(size)
    return path


def _in_tar(archive: Path, spill: Spill) -> Iterator[tuple[str, Entry]]:
    with archive.open("rb") as file:
        if file.read(4) == _ZSTD_MAGIC and not file.seek(0):
            reader = zstandard.ZstdDecompressor(max_window_size=2**31).stream_reader(file, read_across_frames=True)
            archive = _on_disk(reader, spill)
    with tarfile.open(archive, encoding="utf-8") as tar:
        for member in tar:
            ids = f"{member.uid}:{member.gid}"
            if member.isdir():
                yield member.name, Entry(None, member.mode, ids)
            elif member.issym():
                yield member.name, Entry(spill.link(member.linkname), 0o777, ids)
            elif content := tar.extractfile(member):
                yield member.name, Entry(spill.file(content), member.mode, ids)
            else:
                why = why_no_layer_holds(member.name, stat.S_IFIFO if member.isfifo() else stat.S_IFCHR)
                raise _NotHeld(f"{member.name} {why}")


def _in_zip(archive: Path, spill: Spill) -> Iterator[tuple[str, Entry]]:
    with zipfile.ZipFile(archive) as zipped:
        for member in (each for each in zipped.infolist() if not each.is_dir()):
            with zipped.open(member) as content:
                is_link = stat.S_ISLNK(mode := member.external_attr >> 16)
                yield (
                    member.filename,
                    Entry(spill.link(content.read().decode()) if is_link else spill.file(content), mode),
                )


def _in_deb(archive: Path, spill: Spill) -> Iterator[tuple[str, Entry]]:
    with archive.open("rb") as file:
        file.seek(len(_AR_MAGIC))
        while len(header := file.read(_AR_HEADER)) == _AR_HEADER:
            size = int(header[48:58])
            if header.startswith(b"data.tar"):
                return _in_tar(_on_disk(file, spill, size), spill)
            file.seek(max(size, 0) + size % 2, io.SEEK_CUR)
    raise ValueError("it has no data.tar")


def step_entries(result: Path, spill: Spill) -> dict[str, Entry]:
    return {f"/{name}": entry for name, entry in _in_tar(result, spill)}


def real_path(path: str, links: Mapping[str, str]) -> str:
    """A folder that is a link in the image would hide what a lower layer has under its name."""
    *folders, name = path.split("/")[1:]
    real = ""
    for folder in folders:
        real = posixpath.normpath(posixpath.join(real or "/", links.get(f"{real}/{folder}", folder))).rstrip("/")
    return f"{real}/{name}"


def unpacked_entries(archive: Archive, download: Path, links: Mapping[str, str], spill: Spill) -> dict[str, Entry]:
    """The files and links of a tar, a zip or a .deb, below the `target`. They are root's, and open to all."""
    entries = {}
    with download.open("rb") as file:
        start = file.read(len(_AR_MAGIC))
    read = _in_deb if start == _AR_MAGIC else _in_zip if start.startswith(b"PK") else _in_tar
    try:
        for name, entry in read(download, spill):
            names = [each for each in name.split("/") if each not in ("", ".")]
            if ".." in names:
                raise ValueError(f"{name!r} leads out of it")
            if entry.source is not None and (below := names[archive.strip :]):
                path = real_path(posixpath.join(archive.target, *below), links)
                entries[path] = Entry(entry.source, plain_mode(entry.mode))
    except _NotHeld as error:
        raise BuildError(
            f"files: in the archive for {archive.target}, {error}. Take `unpack` out, and have a step unpack the rest."
        ) from None
    except (tarfile.TarError, zipfile.BadZipFile, zstandard.ZstdError, ValueError, EOFError, KeyError) as error:
        cause = str(error).splitlines()[0].rstrip(":")
        raise BuildError(
            f"files: the download for {archive.target} is no tar, zip or .deb that can be unpacked ({cause}). "
            "Check its address, or take `unpack` out."
        ) from None
    if not entries:
        raise BuildError(f"files: the archive for {archive.target} gives no file. Lower its `strip-components`.")
    return entries
