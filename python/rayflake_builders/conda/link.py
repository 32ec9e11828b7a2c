"""Unpacks conda packages into a folder, linked for the prefix that they will run from."""

import json
import re
import shutil
import subprocess
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

from rayflake_builders.conda.locale_archive import extract_locale
from rayflake_core.errors import BuildError
from rayflake_core.names import normalize_name
from rayflake_core.programs import SEED, on_seed
from rayflake_core.trees import copy_tree, make_room, matching, plain_mode

# Bytecode that is keyed on times, glibc's 460 MB of locales, and what only conda itself reads.
_NEVER_USED = ["__pycache__", "locale-archive*", "bin/.*link.sh", "etc/conda/deactivate.d", "etc/conda/test-files"]


def replace_prefix(content: bytes, placeholder: str, prefix: str, *, binary: bool) -> bytes:
    old, new = placeholder.encode(), prefix.encode()
    if not binary:
        return content.replace(old, new)
    if len(new) > len(old):
        raise BuildError(f"{prefix} is too long a prefix for a conda package. Use a shorter store path.")
    # A C string keeps its length, so that no offset in the file moves.
    return re.sub(
        re.escape(old) + rb"[^\0]*", lambda found: found[0].replace(old, new).ljust(len(found[0]), b"\0"), content
    )


@contextmanager
def _decompressed(member: IO[bytes]) -> Iterator[IO[bytes]]:
    with tempfile.TemporaryFile() as compressed:
        shutil.copyfileobj(member, compressed)
        compressed.seek(0)
        command = [*on_seed(SEED / "bin/zstd"), "-dcq", "--long=31"]
        with subprocess.Popen(command, stdin=compressed, stdout=subprocess.PIPE) as zstd:
            assert zstd.stdout
            yield zstd.stdout


def _tars(archive: str) -> Iterator[tarfile.TarFile]:
    if archive.endswith(".tar.bz2"):
        with tarfile.open(archive, "r|bz2") as tar:
            yield tar
        return
    with zipfile.ZipFile(archive) as outer:
        for name in sorted(name for name in outer.namelist() if name.endswith(".tar.zst")):
            with _decompressed(outer.open(name)) as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
                yield tar


def _extract(package: dict[str, Any], folder: Path, scratch: Path) -> list[str]:
    """Puts the package's files in `folder` and its info/ in `scratch`. Returns the files' names."""
    names = []
    asked = package.get("leaveOut", [])
    unmatched = set(asked)
    unused = _NEVER_USED + package.get("unused", [])
    for tar in _tars(package["archive"]):
        for member in tar:
            covering = matching(member.name, asked)
            unmatched -= set(covering)
            if member.name.endswith("/locale/locale-archive") and not covering and member.isfile():
                locales = folder / Path(tarfile.tar_filter(member, str(scratch)).name).parent
                files = extract_locale(cast(IO[bytes], tar.extractfile(member)), locales)
                names += [str(file.relative_to(folder)) for file in files]
            if member.isdir() or covering or matching(member.name, unused):
                continue
            is_info = member.name.startswith("info/")
            if is_info and not member.name.startswith(("info/licenses/", "info/paths.json")):
                continue
            root = scratch if is_info else folder
            # Checked here, against the scratch folder: in `folder`, an earlier package's link may be in the way.
            member = tarfile.tar_filter(member.replace(mode=plain_mode(member.mode), deep=False), str(scratch))
            make_room(root / member.name)
            tar.extract(member, root, filter="fully_trusted")
            if not is_info:
                names.append(member.name)
    if unmatched:
        raise BuildError(f"leave-out: {package['name']} has no file that matches {min(unmatched)!r}. Mend the pattern.")
    return sorted(names)


def _is_python_command(name: str, folder: Path) -> bool:
    if not name.startswith("bin/") or (folder / name).is_symlink():
        return False
    with (folder / name).open("rb") as file:
        # Under a long prefix, a line of shell starts Python.
        return bool(re.match(rb"#!(/bin/sh\n'''exec')?[^\n]*python", file.read(1024)))


def _without_displaced(names: list[str], folder: Path, wheels: list[str]) -> list[str]:
    """Removes a package's Python half if one of the wheels is the same distribution, whatever conda calls it."""
    found = (re.search(r"/site-packages/([^/-]+)-[^/]*\.(dist|egg)-info", name) for name in names)
    if not any(record and normalize_name(record[1]) in wheels for record in found):
        return names
    python_half = {name for name in names if "/site-packages/" in name or _is_python_command(name, folder)}
    for name in python_half:
        (folder / name).unlink()
    return [name for name in names if name not in python_half]


def link_package(package: dict[str, Any], folder: Path, prefix: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        info = Path(scratch, "info")
        names = _extract(package, folder, Path(scratch))
        names = _without_displaced(names, folder, package.get("displacedBy", []))
        installed = set(names)
        for entry in json.loads((info / "paths.json").read_bytes())["paths"]:
            path = folder / entry["_path"]
            if entry.get("prefix_placeholder") and entry["_path"] in installed and not path.is_symlink():
                binary = entry.get("file_mode") == "binary"
                path.write_bytes(replace_prefix(path.read_bytes(), entry["prefix_placeholder"], prefix, binary=binary))
        if (info / "licenses").is_dir():
            copy_tree(info / "licenses", folder / "share/licenses" / package["name"])
    # Scanners find conda packages by this record.
    record = {key: package[key] for key in ("name", "version", "build", "subdir", "sha256", "license")}
    record_file = make_room(folder / "conda-meta" / "{name}-{version}-{build}.json".format(**record))
    record_file.write_text(json.dumps(record | {"fn": package["file"], "files": names}, indent=1))


def build(spec: dict[str, Any], out: Path) -> None:
    for package in spec["packages"]:
        link_package(package, out, "/usr")
