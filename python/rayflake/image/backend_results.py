"""What the backends made of the project's own packages. Each result is kept until something that it read changes."""

import hashlib
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from rayflake.image.local_cache import local_cache
from rayflake.image.own_version import GitVersion, version_from_git
from rayflake.image.parts import Files
from rayflake.image.reuse import Reuse
from rayflake.image.state import key_of, recall, remember
from rayflake.image.versions import own_version
from rayflake.model.plan import OwnPackage
from rayflake.model.project import Project, state_folder
from rayflake.model.reading import digest_of
from rayflake.plan.code.copies import Copies
from rayflake.plan.code.own_files import BUILD_INPUTS
from rayflake.plan.code.patterns import Anywhere
from rayflake.plan.outline import Outline
from rayflake_core.layers.sources import entries_in, sha256_in, target_of
from rayflake_core.layers.tar import Entry, members_of, tar_chunks
from rayflake_core.trees import copy_tree

BACKEND = "backend"

_is_build_input = Anywhere(BUILD_INPUTS)
_RECORD, _TAR = "record.json", "result.tar"

# Runs the backend of a package, with the version from git if it needs one. Returns its result.
RunBackend = Callable[[str, str | None], Path]


class Result(NamedTuple):
    # In the cache.
    folder: Path
    # What it was made from, and under `digest` what it adds to the image.
    record: Mapping[str, Any]
    # What a registry knows it by. It covers the names of the project's files, since a backend may look for any.
    key: str

    @property
    def digest(self) -> str:
        return str(self.record["digest"])

    @property
    def needs_audit(self) -> bool:
        """It has a library, or more outside /workspace than any package has."""
        outside = (name for name in entries_in(self.folder / "installed") if not name.startswith("bin/"))
        return any(".dist-info/" not in name for name in outside) or any(self.folder.rglob("*.so*"))

    def files(self) -> Files:
        tar = b"".join(tar_chunks(members_of(entries_in(self.folder))))
        return {_RECORD: json.dumps(self.record, sort_keys=True).encode(), _TAR: tar}


def _digest_of(files: Mapping[str, Entry], names: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for name in names:
        source = files.get(name, Entry()).source
        digest.update(os.fsencode(f"{name}\0{'' if source is None else sha256_in(source)}\0"))
    return digest.hexdigest()


def _has_own_version(record: Mapping[str, Any]) -> bool:
    """Whether the backend passed over the version from git. If so, a commit changes nothing."""
    offered, taken = ([int(each) for each in re.findall(r"\d+", record[key] or "")] for key in ("git", "version"))
    return bool(offered) and offered[:2] != taken[:2]


def _unpack(tar: bytes, folder: Path) -> None:
    # Imported late: an edit of the code needs no maker.
    from rayflake_make.archives import step_entries
    from rayflake_make.spill import Spill, write_tree

    with local_cache().scratch() as scratch:
        (file := scratch / _TAR).write_bytes(tar)
        entries = step_entries(file, Spill(scratch))
        write_tree({path: entry for path, entry in entries.items() if ".." not in path.split("/")}, folder)


class BackendResults:
    def __init__(self, project: Project, outline: Outline, copies: Copies, reuse: Reuse | None) -> None:
        self._project, self._outline, self._copies, self._reuse = project, outline, copies, reuse

    def _listing(self, *, to_mount: bool) -> str:
        """A backend may ask whether any file exists, and that cannot be seen."""
        files = {name: each for name, each in self._copies.own_source.items() if not to_mount or _is_build_input(name)}
        return digest_of([(name, each.mode, target_of(each.source or b"")) for name, each in files.items()])

    def _key(self, own: OwnPackage) -> str:
        local = self._copies.base_digest if self._outline.backends[own.name] else None
        return key_of(own_version(), BACKEND, own.name, self._outline.digest, local)

    def _serves(self, record: Mapping[str, Any], git: GitVersion, *, to_mount: bool) -> bool:
        return bool(
            record["inputs" if to_mount else "files"] == self._listing(to_mount=to_mount)
            and record["content"] == _digest_of(self._copies.own_source, record["read"])
            and (to_mount or record["git"] == git.version or _has_own_version(record))
        )

    def _record_of(self, folder: Path, git: GitVersion) -> dict[str, Any]:
        result, files = json.loads((folder / "result.json").read_bytes()), entries_in(folder)
        return {
            "digest": digest_of([result["roots"], _digest_of(files, sorted(files.keys() - {"result.json"}))]),
            "version": result["version"],
            "git": git.version,
            "files": self._listing(to_mount=False),
            "inputs": self._listing(to_mount=True),
            "read": result["read"],
            "content": _digest_of(self._copies.own_source, result["read"]),
        }

    def _from_registry(self, key: str, git: GitVersion) -> Result | None:
        def take(files: Files) -> Result | None:
            if not self._serves(record := json.loads(files[_RECORD]), git, to_mount=False):
                return None
            # Under a name that no build looks for: the next may not trust this registry.
            item = f"reused-backend.{hashlib.sha256(files[_TAR]).hexdigest()}"
            folder = local_cache().get(item) or local_cache().put(lambda: item, lambda out: _unpack(files[_TAR], out))
            return Result(folder, record, key)

        return self._reuse.entry(key, BACKEND, take) if self._reuse else None

    def _from_backend(self, own: OwnPackage, key: str, git: GitVersion, run: RunBackend, file: Path) -> Result:
        record = self._record_of(built := run(own.name, git.version), git)
        item = f"backend.{key_of(record)}"
        folder = local_cache().get(item) or local_cache().put(lambda: item, lambda out: copy_tree(built, out))
        remember(file, {"key": self._key(own), "items": [item], "record": record})
        local_cache().keep_for(file)
        return Result(folder, record, key)

    def of(self, own: OwnPackage, run: RunBackend, *, to_mount: bool) -> Result:
        """One `to_mount` the project's folder over outlasts a commit, and a new file that no compiler would take."""
        git = GitVersion(None, "") if own.version else version_from_git(self._project.folder / own.path)
        file = state_folder(self._project, "backends") / f"{own.name}.json"
        last, key = recall(file, self._key(own)), key_of(self._key(own), self._listing(to_mount=False))
        serves = last and self._serves(last["record"], git, to_mount=to_mount)
        if last and serves and (folder := local_cache().get(last["items"][0])):
            result = Result(folder, last["record"], key)
        else:
            result = self._from_registry(key, git) or self._from_backend(own, key, git, run, file)
        if git.doubt and not to_mount and (version := result.record["version"]) == (git.version or "0.0.0"):
            print(f"warning: {own.name} gets the version {version}, since {git.doubt}", file=sys.stderr)
        return result
