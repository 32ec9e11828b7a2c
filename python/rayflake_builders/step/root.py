"""Unpacks layers into one root, as a container engine does."""

import os
import shutil
import subprocess
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rayflake_core.errors import BuildError
from rayflake_core.layers.layout import layer_in
from rayflake_core.layers.tar import FILE_TIME, WHITEOUT
from rayflake_core.programs import SEED, check_exit, on_seed


@contextmanager
def _opened(layer: Path) -> Iterator[tarfile.TarFile]:
    if layer_in(layer).records["layer"]["mediatype"].endswith("gzip"):
        with tarfile.open(layer / "layer", "r|gz", bufsize=2**16) as tar:
            yield tar
        return
    command = [*on_seed(SEED / "bin/zstd"), "-dcq", "--long=27", str(layer / "layer")]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as zstd:
        with tarfile.open(fileobj=zstd.stdout, mode="r|", bufsize=2**16) as tar:
            yield tar
        zstd.communicate()
    check_exit(zstd.returncode, "", f"unpack {layer}")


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
