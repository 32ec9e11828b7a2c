"""Archives whose files go into a layer: the downloads of the `files` setting, and what a step wrote."""

import io
import posixpath
import shutil
import stat
import tarfile
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

from rayflake_core.errors import BuildError
from rayflake_core.layers.limits import why_no_layer_holds
from rayflake_core.layers.tar import Entry
from rayflake_core.programs import SEED, on_seed, run
from rayflake_core.trees import plain_mode

_AR_MAGIC, _AR_HEADER = b"!<arch>\n", 60
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


class _NotHeld(Exception):
    """A member that no layer can hold."""


class _Spill:
    """Files are numbered, so that no name in an archive decides where anything is written."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        self._folder, self._count = folder, 0

    def _next(self) -> Path:
        self._count += 1
        return self._folder / str(self._count)

    def file(self, content: IO[bytes], size: int | None = None) -> Path:
        with (path := self._next()).open("wb") as output:
            shutil.copyfileobj(content, output, 2**20)
            output.truncate(size)
        return path

    def link(self, target: str) -> Path:
        (path := self._next()).symlink_to(target)
        return path


def _in_tar(archive: Path, spill: _Spill) -> Iterator[tuple[str, Entry]]:
    with archive.open("rb") as file:
        is_zstd = file.read(4) == _ZSTD_MAGIC
    if is_zstd:
        plain = spill.file(io.BytesIO())
        run([*on_seed(SEED / "bin/zstd"), "-dqf", "--long=31", archive, "-o", plain], "unpack it")
        archive = plain
    with tarfile.open(archive) as tar:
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


def _in_zip(archive: Path, spill: _Spill) -> Iterator[tuple[str, Entry]]:
    with zipfile.ZipFile(archive) as zipped:
        for member in (each for each in zipped.infolist() if not each.is_dir()):
            with zipped.open(member) as content:
                is_link = stat.S_ISLNK(mode := member.external_attr >> 16)
                yield (
                    member.filename,
                    Entry(spill.link(content.read().decode()) if is_link else spill.file(content), mode),
                )


def _in_deb(archive: Path, spill: _Spill) -> Iterator[tuple[str, Entry]]:
    with archive.open("rb") as file:
        file.seek(len(_AR_MAGIC))
        while len(header := file.read(_AR_HEADER)) == _AR_HEADER:
            size = int(header[48:58])
            if header.startswith(b"data.tar"):
                return _in_tar(spill.file(file, size), spill)
            file.seek(max(size, 0) + size % 2, io.SEEK_CUR)
    raise ValueError("it has no data.tar")


def step_entries(result: Path, scratch: Path) -> dict[str, Entry]:
    return {f"/{name}": entry for name, entry in _in_tar(result, _Spill(scratch))}


def _real_path(path: str, links: Mapping[str, str]) -> str:
    """A folder that is a link in the image would hide what a lower layer has under its name."""
    *folders, name = path.split("/")[1:]
    real = ""
    for folder in folders:
        real = posixpath.normpath(posixpath.join(real or "/", links.get(f"{real}/{folder}"[1:], folder))).rstrip("/")
    return f"{real}/{name}"


def unpacked_entries(spec: dict[str, Any], scratch: Path) -> dict[str, Entry]:
    """The files and links of a tar, a zip or a .deb, below the `target`. They are root's, and open to all."""
    archive, entries = Path(spec["source"]), {}
    with archive.open("rb") as file:
        start = file.read(len(_AR_MAGIC))
    read = _in_deb if start == _AR_MAGIC else _in_zip if start.startswith(b"PK") else _in_tar
    try:
        for name, entry in read(archive, _Spill(scratch)):
            names = [each for each in name.split("/") if each not in ("", ".")]
            if ".." in names:
                raise ValueError(f"{name!r} leads out of it")
            if entry.source and (below := names[spec["strip"] :]):
                path = _real_path(posixpath.join(spec["target"], *below), spec["links"])
                entries[path] = Entry(entry.source, plain_mode(entry.mode))
    except _NotHeld as error:
        raise BuildError(
            f"files: in the archive for {spec['target']}, {error}. Take `unpack` out, and have a step unpack the rest."
        ) from None
    except (tarfile.TarError, zipfile.BadZipFile, ValueError, EOFError, KeyError) as error:
        cause = str(error).splitlines()[0].rstrip(":")
        raise BuildError(
            f"files: the download for {spec['target']} is no tar, zip or .deb that can be unpacked ({cause}). "
            "Check its address, or take `unpack` out."
        ) from None
    for path in sorted(entries.keys() & {f"/{name}" for name in spec["ownFiles"]}):
        raise BuildError(
            f"files: the archive for {spec['target']} holds {path}, which every image has of its own. "
            "Unpack it into another folder, and have a step copy what is needed."
        )
    if not entries:
        raise BuildError(f"files: the archive for {spec['target']} gives no file. Lower its `strip-components`.")
    return entries
