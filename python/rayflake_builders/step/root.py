"""Unpacks layers into one root, as a container engine does."""

import os
import shutil
import tarfile
from pathlib import Path

import zstandard

from rayflake_core.errors import BuildError
from rayflake_core.layers.layout import layer_in
from rayflake_core.layers.tar import FILE_TIME, WHITEOUT


def _opened(layer: Path) -> tarfile.TarFile:
    if layer_in(layer).records["layer"]["mediatype"].endswith("gzip"):
        return tarfile.open(layer / "layer", "r:gz")
    stream = zstandard.ZstdDecompressor().stream_reader((layer / "layer").open("rb"), read_across_frames=True)
    return tarfile.open(fileobj=stream, mode="r:")


def remove(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    # A step may leave a folder that even its owner cannot change.
    path.chmod(0o700)
    for entry in path.iterdir():
        remove(entry)
    path.rmdir()


def _place(member: tarfile.TarInfo, tar: tarfile.TarFile, path: Path) -> None:
    if member.isdir() and path.is_dir() and not path.is_symlink():
        return path.chmod(member.mode)
    if path.name.startswith(WHITEOUT):
        return remove(path.with_name(path.name.removeprefix(WHITEOUT)))
    remove(path)
    if member.issym():
        return path.symlink_to(member.linkname)
    if content := tar.extractfile(member):
        with path.open("wb") as file:
            shutil.copyfileobj(content, file, 2**20)
        os.utime(path, (FILE_TIME, FILE_TIME))
    else:
        path.mkdir()
    return path.chmod(member.mode)


def unpack(layers: list[Path], root: Path) -> None:
    root.mkdir()
    for layer in (layer for layer in layers if layer_in(layer).records):
        with _opened(layer) as tar:
            folders = {""}
            for member in tar:
                # A layer lists each folder before what it holds. So no link is written through, which may lead out.
                if member.name.rpartition("/")[0] not in folders or member.name.rpartition("/")[2] in (".", ".."):
                    raise BuildError(f"{layer} has /{member.name} in a folder that it lacks, so no step can run on it.")
                folders.update([member.name] * member.isdir())
                _place(member, tar, root / member.name)
