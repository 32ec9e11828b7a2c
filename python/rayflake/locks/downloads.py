"""The files that `rayflake lock` must look into: for a hash that the project's own lock lacks, or for a backend."""

import sys
from collections.abc import Collection
from pathlib import Path

import msgspec
from msgspec.structs import replace

from rayflake.locks.access import add_access
from rayflake.locks.record import Record
from rayflake.model.package import FromGit, Package
from rayflake.model.project import Project
from rayflake.model.reading import digest_of
from rayflake_builders.fetch.download import download, download_unchecked
from rayflake_core.layers.step_results import sha256_of


class Downloads:
    """`git` and `hashes` gather what rayflake.lock must record. Of what `old` has, only `moving` is fetched again."""

    def __init__(self, project: Project, lock: str, old: Record, moving: Collection[str], scratch: Path) -> None:
        self._moving = moving
        self._project, self._lock, self._old, self._scratch = project, lock, old, scratch
        self.git: dict[str, str] = {}
        self.hashes: dict[str, str] = {}

    def file_of(self, package: Package) -> Path:
        if package.path is not None:
            return self._project.folder / package.path
        # Two packages may each come as a main.zip.
        file = self._scratch / digest_of(msgspec.to_builtins(package.origin)) / Path(str(package.file)).name
        if not file.exists():
            file.parent.mkdir(exist_ok=True)
            print(f"Downloading {package.file}", file=sys.stderr)
            artifact = msgspec.to_builtins(package.origin)
            artifact |= {"file": package.file, "sha256": package.sha256, "project": package.name}
            add_access(self._project, self._lock, [artifact])
            (download if package.sha256 else download_unchecked)(artifact, file)
        return file

    def with_hash(self, package: Package) -> Package:
        if package.file is None or package.path is not None:
            return self._old.with_hash(self._project, package)
        known = package if package.name in self._moving else self._old.with_hash(self._project, package)
        sha256 = known.sha256 or sha256_of(self.file_of(package))
        if isinstance(package.origin, FromGit):
            self.git[package.origin.commit] = sha256
        elif package.sha256 in (None, self._old.hashes.get(package.file)):
            self.hashes[package.file] = sha256
        return replace(package, sha256=sha256)
