"""Installs one wheel for /usr, with its bytecode."""

import base64
import csv
import hashlib
import os
import subprocess
import warnings
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import installer
from installer.destinations import SchemeDictionaryDestination
from installer.exceptions import InstallerError
from installer.records import RecordEntry
from installer.sources import WheelFile
from installer.utils import Scheme

from rayflake_builders.bytecode import compile_folder
from rayflake_builders.wheel.patching import PATCH_OPTIONS
from rayflake_core.errors import BuildError
from rayflake_core.lfs import LARGEST_POINTER, is_lfs_pointer
from rayflake_core.programs import on_seed
from rayflake_core.trees import files_under, matching


class _Wheel(WheelFile):
    def read_dist_info(self, filename: str) -> str:
        # The installed RECORD is made from the files. pip and uv take a wheel whose own is malformed, and so do we.
        return "" if filename == "RECORD" else super().read_dist_info(filename)


@dataclass
class _Destination(SchemeDictionaryDestination):
    leave_out: list[str] = field(default_factory=list)
    used: set[str] = field(default_factory=set)

    def write_to_fs(self, scheme: Scheme, path: str, stream: BinaryIO, is_executable: bool) -> RecordEntry:
        covering = matching(path, self.leave_out)
        self.used.update(covering)
        if covering:
            return RecordEntry(path, None, None)
        return super().write_to_fs(scheme, path, stream, is_executable or scheme == "scripts")


def _patch(spec: dict[str, Any], site_packages: Path) -> None:
    for patch in spec["patches"]:
        command = [*on_seed(Path(spec["patchTool"], "bin/patch")), *PATCH_OPTIONS, patch["path"]]
        if subprocess.run(command, cwd=site_packages).returncode:
            raise BuildError(
                f"{patch['name']} does not apply to {spec['name']}. Renew the patch; its paths start below "
                "site-packages, as a/ray/scripts/scripts.py does."
            )


def _row_of(name: str, file: Path) -> list[str]:
    content = file.read_bytes()
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return [name, f"sha256={digest}", str(len(content))]


def complete_record(record: Path, site_packages: Path, *, patched: bool) -> None:
    """Keeps RECORD true: without the files that were left out, and with the bytecode and the patches."""
    with record.open(newline="") as file:
        listed = ([os.path.normpath(name), *rest] for name, *rest in csv.reader(file))
        rows = {row[0]: row for row in listed if (site_packages / row[0]).exists()}
    for path in files_under(site_packages):
        name = str(path.relative_to(site_packages))
        if rows.setdefault(name, [name, "", ""])[1] and patched:
            rows[name] = _row_of(name, path)
    with record.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(sorted(rows.values()))


def install(wheel: Path, file_name: str, spec: dict[str, Any], out: Path) -> Path:
    """Returns its RECORD."""
    python = f"python{spec['pythonVersion']}"
    site_packages = out / "lib" / python / "site-packages"
    with zipfile.ZipFile(wheel) as archive:
        # A store path's name is not a wheel's name.
        archive.filename = file_name
        source = _Wheel(archive)
        scheme = {
            "purelib": site_packages,
            "platlib": site_packages,
            "headers": out / "include" / python / source.distribution,
            "scripts": out / "bin",
            "data": out,
        }
        destination = _Destination(
            {name: str(folder) for name, folder in scheme.items()},
            interpreter=f"/usr/bin/{python}",
            script_kind="posix",
            overwrite_existing=True,
            leave_out=spec["leaveOut"] + spec["unused"],
        )
        with warnings.catch_warnings(action="ignore"):
            installer.install(source, destination, {"INSTALLER": b"rayflake\n"})
        if typos := set(spec["leaveOut"]) - destination.used:
            raise BuildError(f"leave-out: {spec['name']} has no file that matches {min(typos)!r}. Mend the pattern.")
        return site_packages / source.dist_info_dir / "RECORD"


def _refuse_pointers(name: str, site_packages: Path) -> None:
    """A repository may keep much in Git LFS that its package doesn't hold, so only what is installed counts."""
    for file in files_under(site_packages):
        if file.lstat().st_size <= LARGEST_POINTER and is_lfs_pointer(file.read_bytes()):
            raise BuildError(
                f"{name} would hold a Git LFS pointer in place of {file.relative_to(site_packages)}. Depend on its "
                "wheel, or on a checkout in which `git lfs pull` has run. If your code never reads that file, set "
                f'leave-out = {{ {name} = ["{file.name}"] }} under [tool.rayflake].'
            )


def build(spec: dict[str, Any], out: Path) -> None:
    wheel = Path(spec["wheel"])
    if wheel.is_dir():
        (wheel,) = wheel.glob("*.whl")
    file_name = spec["file"] or wheel.name
    try:
        record = install(wheel, file_name, spec, out)
    except (zipfile.BadZipFile, InstallerError, KeyError, ValueError) as error:
        raise BuildError(
            f"{file_name} is not a valid wheel: {error}. Rebuild it, or lock another version of {spec['name']}."
        ) from None
    site_packages = record.parent.parent
    if not spec["file"]:
        _refuse_pointers(spec["name"], site_packages)
    _patch(spec, site_packages)
    compile_folder(spec["python"], site_packages, out, "/usr")
    complete_record(record, site_packages, patched=bool(spec["patches"]))
