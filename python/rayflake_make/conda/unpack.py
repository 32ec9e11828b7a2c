"""A conda package's files, linked for the prefix that they will run from."""

import json
import posixpath
import re
import stat
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, cast

import zstandard
from msgspec import Struct

from rayflake_core.errors import BuildError
from rayflake_core.layers.limits import refuse_unheld
from rayflake_core.layers.sources import Content, content_of, opened, target_of
from rayflake_core.layers.tar import Entry
from rayflake_core.names import normalize_name
from rayflake_core.trees import covered_by, matching, plain_mode
from rayflake_make.conda.locale_archive import locale_in
from rayflake_make.spill import Spill

# Bytecode that is keyed on times, glibc's 460 MB of locales, and what only conda itself reads.
_is_never_used = covered_by(
    ["__pycache__", "locale-archive*", "bin/.*link.sh", "etc/conda/deactivate.d", "etc/conda/test-files"]
)
_LICENSES, _PATHS = "info/licenses/", "info/paths.json"


class Conda(Struct, frozen=True, omit_defaults=True):
    name: str
    version: str
    build: str
    subdir: str
    file: str
    sha256: str
    license: str | None
    leave_out: tuple[str, ...] = ()
    # The wheels that take the place of its Python half, if one is the same distribution.
    displaced_by: tuple[str, ...] = ()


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


def _tars(package: Conda, archive: Path) -> Iterator[tarfile.TarFile]:
    if package.file.endswith(".tar.bz2"):
        with tarfile.open(archive, "r:bz2", encoding="utf-8") as tar:
            yield tar
        return
    with zipfile.ZipFile(archive) as outer:
        for name in sorted(name for name in outer.namelist() if name.endswith(".tar.zst")):
            # It can seek forwards, which is all that is asked of it, and is quicker than tarfile's own stream.
            stream = zstandard.ZstdDecompressor(max_window_size=2**31).stream_reader(
                outer.open(name), read_across_frames=True
            )
            with tarfile.open(fileobj=stream, mode="r:", encoding="utf-8") as tar:
                yield tar


def _extract(package: Conda, archive: Path, is_unused: Callable[[str], bool], spill: Spill) -> dict[str, Entry]:
    """With the licences and the list of paths from its info/."""
    entries: dict[str, Entry] = {}
    unmatched = set(package.leave_out)
    for tar in _tars(package, archive):
        for member in tar:
            name = posixpath.normpath(member.name.lstrip("/"))
            if name.partition("/")[0] == "..":
                raise BuildError(f"{package.file} holds {member.name}, outside its prefix. Lock another build.")
            unmatched -= set(covering := matching(name, package.leave_out))
            if name.endswith("/locale/locale-archive") and not covering and member.isfile():
                locale = locale_in(cast(IO[bytes], tar.extractfile(member)))
                entries |= {f"{posixpath.dirname(name)}/{each}": Entry(locale[each], 0o644) for each in locale}
            is_out = name.startswith("info/") and not name.startswith(_LICENSES)
            if name != _PATHS and (member.isdir() or covering or is_out or _is_never_used(name) or is_unused(name)):
                continue
            source: Content | None = None
            if member.issym():
                source = spill.link(member.linkname)
            elif member.isfile():
                source = spill.file(cast(IO[bytes], tar.extractfile(member)))
            elif not member.islnk():
                refuse_unheld(
                    f"/usr/{name}", stat.S_IFIFO if member.isfifo() else stat.S_IFCHR, f"conda:{package.name}"
                )
            elif (source := entries.get(posixpath.normpath(member.linkname), Entry()).source) is None:
                raise BuildError(f"leave-out: {name} of {package.name} is {member.linkname} again. Leave out both.")
            entries[name] = Entry(source, plain_mode(member.mode))
    if unmatched:
        raise BuildError(f"leave-out: {package.name} has no file that matches {min(unmatched)!r}. Mend the pattern.")
    return entries


def _file_in(entries: dict[str, Entry], name: str) -> Content | None:
    source = entries.get(name, Entry()).source
    return None if source is None or target_of(source) is not None else source


def _is_python_command(name: str, entries: dict[str, Entry]) -> bool:
    if not name.startswith("bin/") or (source := _file_in(entries, name)) is None:
        return False
    with opened(source) as file:
        # Under a long prefix, a line of shell starts Python.
        return bool(re.match(rb"#!(/bin/sh\n'''exec')?[^\n]*python", file.read(1024)))


def _without_displaced(entries: dict[str, Entry], wheels: tuple[str, ...]) -> dict[str, Entry]:
    found = (re.search(r"/site-packages/([^/-]+)-[^/]*\.(dist|egg)-info", name) for name in entries)
    if not (wheels and any(record and normalize_name(record[1]) in wheels for record in found)):
        return entries
    return {
        name: entry
        for name, entry in entries.items()
        if "/site-packages/" not in name and not _is_python_command(name, entries)
    }


def conda_entries(
    package: Conda, archive: Path, prefix: str, spill: Spill, is_unused: Callable[[str], bool] = lambda _: False
) -> dict[str, Entry]:
    """By their names below the prefix."""
    extracted = _extract(package, archive, is_unused, spill)
    own = {name: entry for name, entry in sorted(extracted.items()) if not name.startswith("info/")}
    entries = _without_displaced(own, package.displaced_by)
    for listed in json.loads(content_of(_file_in(extracted, _PATHS) or b'{"paths": []}'))["paths"]:
        if (placeholder := listed.get("prefix_placeholder")) and (source := _file_in(entries, listed["_path"])):
            content = replace_prefix(
                content_of(source), placeholder, prefix, binary=listed.get("file_mode") == "binary"
            )
            entries[listed["_path"]] = entries[listed["_path"]]._replace(source=spill.keep([content]))
    # Scanners find conda packages by this record.
    record = {key: getattr(package, key) for key in ("name", "version", "build", "subdir", "sha256", "license")}
    text = json.dumps(record | {"fn": package.file, "files": list(entries)}, indent=1)
    entries["conda-meta/{name}-{version}-{build}.json".format(**record)] = Entry(text.encode(), 0o644)
    return entries | {
        f"share/licenses/{package.name}/{name.removeprefix(_LICENSES)}": entry
        for name, entry in extracted.items()
        if name.startswith(_LICENSES)
    }
