"""Locking what each source package is built with, and the hashes that the project's own lock lacks."""

import hashlib
import sys
from pathlib import Path

from rayflake.image.access import add_access
from rayflake.project.locks.additions import Resolver
from rayflake.project.locks.build_requirements import added_by_settings, declared_in, is_met, parse_requirement
from rayflake.project.locks.package import Package, Selection, backend_key
from rayflake.project.locks.record import Record
from rayflake.project.locks.uv import workspace_root
from rayflake.project.locks.uv_tool import settings_in
from rayflake.project.plan import asked_digest, local_requirements
from rayflake.project.settings import Project
from rayflake.project.target import Target
from rayflake_builders.fetch.download import download
from rayflake_builders.fetch.git_archive import write_archive
from rayflake_builders.fetch.http import Client
from rayflake_core.errors import BuildError, UserError


class BackendLocker:
    """Fills in `record.git`, `record.hashes` and `record.backends`. What `old` has is kept where it still serves."""

    def __init__(self, project: Project, lock: str, old: Record, record: Record, scratch: Path) -> None:
        self._project, self._lock, self._old, self._record, self._scratch = project, lock, old, record, scratch
        self.resolver = Resolver(project, lock, self._hash_of)

    def _file_of(self, package: Package) -> Path:
        origin = package["origin"]
        if "path" in origin:
            return self._project.folder / str(origin["path"])
        file = self._scratch / Path(package["file"]).name
        if file.exists():
            return file
        print(f"Downloading {package['file']}", file=sys.stderr)
        artifact = origin | {"file": package["file"], "sha256": package["sha256"], "project": package["name"]}
        add_access(self._project, self._lock, [artifact])
        try:
            if origin["kind"] == "git":
                write_archive(origin["url"], origin["commit"], file)
            elif package["sha256"]:
                download(artifact, file)
            else:
                Client(artifact.get("access", {})).download(artifact, file)
        except BuildError as error:
            raise UserError(str(error)) from None
        return file

    def _hash_of(self, package: Package) -> str:
        with self._file_of(package).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def lock_hashes(self, packages: list[Package]) -> None:
        for package in packages:
            if commit := package["origin"].get("commit"):
                self._record.git[commit] = self._old.git.get(commit) or self._hash_of(package)
            elif (file := package["file"]) and package["sha256"] in (None, self._old.hashes.get(file)):
                self._record.hashes[file] = self._old.hashes.get(file) or self._hash_of(package)
            self.lock_hashes((package["build"] or {}).get("alongside", []))

    def lock_backends(self, selection: Selection, target: Target, *, update: bool) -> None:
        for package in (each for each in selection.packages + selection.own if each["build"]):
            key, digest = backend_key(package), asked_digest(self._project, package, selection.packages, target)
            before = self._old.backends.get(key, {})
            if before.get("asked") == digest and not update:
                self._record.backends[key] = before
                continue
            asked = local_requirements(self._project, package)
            if asked is None:
                asked = declared_in(package["name"], self._file_of(package), package["subdirectory"])
            asked += added_by_settings(self._project, package, selection.packages)
            pinned = [] if update else before.get("packages") or []
            served = is_met(package, asked, selection.packages, target)
            resolved = None if served else self._resolve(package, asked, selection, target, pinned)
            self._record.backends[key] = {"asked": digest, "packages": resolved}

    def _resolve(
        self, package: Package, asked: list[str], selection: Selection, target: Target, pinned: list[Package]
    ) -> list[Package]:
        name = package["name"]
        print(f"Resolving what builds {name}", file=sys.stderr)
        limits = settings_in(workspace_root(self._project)).get("build-constraint-dependencies", [])
        # The image's own versions are the first choice: an extension must fit the torch that loads it.
        return self.resolver.resolve(
            [parse_requirement(name, text) for text in asked],
            {other: each for other, each in selection.by_name().items() if other != name},
            target,
            pinned=pinned,
            limits=[each for each in limits if isinstance(each, str)],
            failure=f"uv could not resolve what {name} is built with: {', '.join(asked)}.",
        )
