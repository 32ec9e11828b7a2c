"""A wheel's files as they are installed for /usr, with their bytecode."""

import base64
import csv
import hashlib
import io
import posixpath
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO, cast

import installer
from installer.destinations import SchemeDictionaryDestination
from installer.exceptions import InstallerError
from installer.records import RecordEntry
from installer.scripts import Script
from installer.sources import WheelFile
from installer.utils import Scheme
from msgspec import Struct
from zlib_ng import zlib_ng

from rayflake_core.errors import BuildError
from rayflake_core.layers.sources import Content, opened
from rayflake_core.layers.tar import Entry
from rayflake_core.lfs import LARGEST_POINTER, is_lfs_pointer
from rayflake_core.trees import covered_by, matching
from rayflake_make.bytecode import PYTHON, bytecode_of
from rayflake_make.recipe import Supplies
from rayflake_make.spill import Spill, chunks_of
from rayflake_make.unused import unused_in_wheel
from rayflake_make.wheel.patching import PATCH, patched

# zipfile has no setting for its library. This one reads the same, and takes half the time of a large wheel.
cast(Any, zipfile).zlib, cast(Any, zipfile).crc32 = zlib_ng, zlib_ng.crc32
_INFLATE_ERROR = cast(type[Exception], zlib_ng.error)
warnings.filterwarnings("ignore", module="installer")


class Wheel(Struct, frozen=True, omit_defaults=True):
    name: str
    # Both are None for one that is built from source.
    file: str | None = None
    sha256: str | None = None
    leave_out: tuple[str, ...] = ()
    patches: tuple[str, ...] = ()

    @property
    def needs(self) -> list[str]:
        return [f"pypi:{self.name}", *(f"patch:{name}" for name in self.patches), *[PATCH] * bool(self.patches)]


def site_packages_of(release: str) -> str:
    return f"/usr/lib/python{release}/site-packages"


class _Source(WheelFile):
    def read_dist_info(self, filename: str) -> str:
        # The installed RECORD is made from the files. pip and uv take a wheel whose own is malformed, and so do we.
        return "" if filename == "RECORD" else super().read_dist_info(filename)


def _stated(digest: bytes, size: int) -> list[str]:
    return [f"sha256={base64.urlsafe_b64encode(digest).rstrip(b'=').decode()}", str(size)]


def _stated_of(source: Content) -> list[str]:
    with opened(source) as file:
        return _stated(hashlib.file_digest(cast(io.BytesIO, file), "sha256").digest(), file.seek(0, io.SEEK_END))


class Installation(SchemeDictionaryDestination):
    """`entries` has the files, by their paths in the image."""

    def __init__(self, wheel: Wheel, archive: Path, release: str, spill: Spill, *, whole: bool = False) -> None:
        self._wheel, self._spill, self.site_packages = wheel, spill, site_packages_of(release)
        self._is_unused, self._unmatched = (
            covered_by([] if whole else unused_in_wheel(wheel.name)),
            set(wheel.leave_out),
        )
        self.entries: dict[str, Entry] = {}
        self._stated: dict[str, list[str]] = {}
        with zipfile.ZipFile(archive) as zipped:
            # Its name on the disk may not be a wheel's.
            zipped.filename = wheel.file or archive.name
            source = _Source(zipped)
            folders = dict.fromkeys(("purelib", "platlib"), self.site_packages)
            folders |= {"headers": f"/usr/include/python{release}/{source.distribution}"}
            super().__init__(folders | {"scripts": "/usr/bin", "data": "/usr"}, f"/usr/bin/python{release}", "posix")
            installer.install(source, self, {"INSTALLER": b"rayflake\n"})
            self.record = f"{self.site_packages}/{source.dist_info_dir}/RECORD"
        if self._unmatched:
            raise BuildError(
                f"leave-out: {wheel.name} has no file that matches {min(self._unmatched)!r}. Mend the pattern."
            )

    def write_to_fs(self, scheme: Scheme, path: str, stream: BinaryIO, is_executable: bool) -> RecordEntry:
        digest, size, folder = hashlib.sha256(), 0, self.scheme_dict[scheme]

        def counted() -> Iterator[bytes]:
            nonlocal size
            for chunk in chunks_of(stream):
                digest.update(chunk)
                size += len(chunk)
                yield chunk

        if not (target := posixpath.normpath(posixpath.join(folder, path))).startswith(f"{folder}/"):
            raise ValueError(f"{path} leads out of it")
        self._unmatched -= set(covering := matching(path, self._wheel.leave_out))
        if not (covering or self._is_unused(path)):
            mode = 0o755 if is_executable or scheme == "scripts" else 0o644
            self.entries[target] = Entry(self._spill.keep(counted()), mode)
            self._stated[target] = _stated(digest.digest(), size)
        return RecordEntry(path, None, None)

    def write_script(self, name: str, module: str, attr: str, section: Any) -> RecordEntry:
        file, content = Script(name, module, attr, section).generate(self.interpreter, "posix")
        return self.write_to_fs(Scheme("scripts"), file, io.BytesIO(content), True)

    def finalize_installation(self, scheme: Scheme, record_file_path: str, records: Iterable[object]) -> None:
        """RECORD is written last, so that it is true: without what was left out, with the patches and the bytecode."""

    def replace_with(self, entries: dict[str, Entry]) -> None:
        self.entries = entries
        self._stated = {path: _stated_of(each.source) for path, each in entries.items() if each.source is not None}

    def listed(self, more: Mapping[str, Entry]) -> bytes:
        """Its RECORD."""
        start = f"{self.site_packages}/"
        rows = (
            [
                path.removeprefix(start) if path.startswith(start) else posixpath.relpath(path, start),
                *(self._stated.get(path, ["", ""]) if path != self.record else ["", ""]),
            ]
            for path in {*self.entries, *more, self.record}
        )
        csv.writer(text := io.StringIO(), lineterminator="\n").writerows(sorted(rows))
        return text.getvalue().encode()

    def refuse_pointers(self) -> None:
        """A repository may keep much in Git LFS that its package doesn't hold, so only what is installed counts."""
        for path, (source, _, _) in sorted(self.entries.items()):
            with opened(source or b"") as file:
                is_pointer = is_lfs_pointer(file.read(LARGEST_POINTER + 1))
            if is_pointer and path.startswith(f"{self.site_packages}/"):
                name, shown = self._wheel.name, path.removeprefix(f"{self.site_packages}/")
                raise BuildError(
                    f"{name} would hold a Git LFS pointer in place of {shown}. Depend on its wheel, or on a checkout "
                    "in which `git lfs pull` has run. If your code never reads that file, set "
                    f'leave-out = {{ {name} = ["{posixpath.basename(path)}"] }} under [tool.rayflake].'
                )


def wheel_entries(wheel: Wheel, release: str, supplies: Supplies, spill: Spill) -> dict[str, Entry]:
    archive = supplies.path(f"pypi:{wheel.name}")
    if archive.is_dir():
        (archive,) = archive.glob("*.whl")
    try:
        installation = Installation(wheel, archive, release, spill)
    except (zipfile.BadZipFile, _INFLATE_ERROR, InstallerError, KeyError, ValueError) as error:
        raise BuildError(
            f"{wheel.file or archive.name} is not a valid wheel: {error}. "
            f"Rebuild it, or lock another version of {wheel.name}."
        ) from None
    folder = installation.site_packages
    if not wheel.file:
        installation.refuse_pointers()
    if wheel.patches:
        installation.replace_with(patched(installation.entries, folder, wheel.name, wheel.patches, supplies, spill))
    bytecode = bytecode_of(installation.entries, folder, supplies.path(PYTHON), release, spill)
    return installation.entries | bytecode | {installation.record: Entry(installation.listed(bytecode), 0o644)}
