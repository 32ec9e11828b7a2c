"""Upstream projects' release archives: finding a user's own copy, and unpacking one whose pin is its folder's hash."""

import os
import shutil
import tarfile
import zlib
from pathlib import Path, PurePosixPath
from typing import Any

from rayflake_core.errors import BuildError, redact
from rayflake_core.trees import make_room, plain_mode

_VARIABLE = "RAYFLAKE_ARCHIVES"


def how_to_supply(artifact: dict[str, Any]) -> str:
    return (
        f"Save {redact(artifact['url'])} as {artifact['file']} in a folder, "
        f"and run `rayflake build` with {_VARIABLE} set to that folder."
    )


def local_copy(artifact: dict[str, Any]) -> Path | None:
    """None if the user has named no folder. With one, nothing is downloaded."""
    folder = os.environ.get(_VARIABLE)
    if not folder:
        return None
    # A browser saves a tag's archive under the first name, and curl under the second.
    for name in (artifact["file"], artifact["url"].rpartition("/")[2]):
        copy = Path(folder, name).expanduser()
        if copy.is_file():
            if not os.access(copy, os.R_OK):
                raise BuildError(f"{copy} cannot be read. Mend its permissions.")
            return copy
    raise BuildError(f"{_VARIABLE} is {folder}, which has no {artifact['file']}.\n{how_to_supply(artifact)}")


def _extract(tar: tarfile.TarFile, member: tarfile.TarInfo, folder: Path) -> None:
    path = folder.joinpath(*PurePosixPath(member.name).parts[1:])
    # The hash is checked after unpacking, and Debian 12's Python has no extraction filters.
    if not path.resolve().is_relative_to(folder):
        raise tarfile.TarError(f"{member.name} lies outside its folder")
    if member.isdir():
        path.mkdir(parents=True, exist_ok=True)
    elif member.issym():
        make_room(path).symlink_to(member.linkname)
    elif content := tar.extractfile(member):
        with make_room(path).open("wb") as file:
            shutil.copyfileobj(content, file)
        path.chmod(plain_mode(member.mode))


def unpack(artifact: dict[str, Any], archive: Path, folder: Path) -> None:
    """`folder` becomes the archive's one top folder."""
    folder.mkdir()
    try:
        with tarfile.open(archive) as tar:
            for member in tar:
                _extract(tar, member, folder.resolve())
    except (tarfile.TarError, zlib.error, EOFError, KeyError, IsADirectoryError, NotADirectoryError) as error:
        cause = str(error).splitlines()[0].rstrip(":")
        raise BuildError(f"{artifact['file']} is no sound tar archive: {cause}.\n{how_to_supply(artifact)}") from None
