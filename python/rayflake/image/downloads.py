"""Downloading into the cache, as the user, so that their mirrors, passwords and certificates count."""

import shutil
import sys
import threading
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec import to_builtins

from rayflake.image.local_cache import add_file, cached_file, local_cache
from rayflake.model.package import NativePackage, Package
from rayflake.model.project import Project
from rayflake_core.errors import UserError
from rayflake_core.layers.step_results import sha256_of
from rayflake_make.threads import in_threads

# As rayflake_builders/fetch/download.py takes one.
Artifact = dict[str, Any]

_AT_ONCE = 6


def native_artifact(package: NativePackage) -> Artifact:
    return {"kind": "conda", "subdir": package.subdir, "file": package.file, "sha256": package.sha256}


def package_artifact(package: Package) -> Artifact:
    origin: Artifact = to_builtins(package.origin)
    return origin | {"file": package.file, "sha256": package.sha256, "project": package.name}


class Downloads:
    def __init__(self, project: Project, lock: str) -> None:
        self._project, self._lock = project, lock
        self._by_hash = defaultdict[str, threading.Lock](threading.Lock)
        self._setting_up, self._slots = threading.Lock(), threading.Semaphore(_AT_ONCE)
        self._clients: dict[str, Any] = {}

    def _download(self, artifact: Artifact, target: Path) -> None:
        if artifact["kind"] == "file":
            if sha256_of(Path(shutil.copyfile(self._project.folder / artifact["path"], target))) != artifact["sha256"]:
                raise UserError(f"{artifact['path']} changed during the build. Run the command again.")
            return
        with self._setting_up:
            # Imported late: pip is slow to load.
            from rayflake.locks.access import add_access
            from rayflake_builders.fetch.download import download
            from rayflake_builders.fetch.http import Client

            add_access(self._project, self._lock, [artifact])
            if (access := repr(artifact.get("access"))) not in self._clients:
                self._clients[access] = Client(artifact.get("access", {}))
        with self._slots:
            print(f"Downloading {artifact['file']}\n", end="", file=sys.stderr)
            download(artifact, target, self._clients[access])

    def file(self, artifact: Artifact) -> Path:
        with self._by_hash[sha256 := artifact["sha256"]]:
            if file := cached_file(sha256):
                return file
            with local_cache().scratch() as scratch:
                self._download(dict(artifact), scratch / "file")
                return add_file(scratch / "file", sha256)

    def files(self, artifacts: Sequence[Artifact]) -> list[Path]:
        return in_threads(self.file, artifacts, _AT_ONCE)
