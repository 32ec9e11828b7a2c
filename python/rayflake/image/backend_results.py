"""What the backends made of the project's own packages. Each result is kept until something that it read changes."""

import hashlib
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from rayflake.image.own_version import GitVersion, version_from_git
from rayflake.image.state import key_of, local_key, recall, remember, state_folder
from rayflake.model.plan import OwnPackage
from rayflake.model.project import Project
from rayflake.model.reading import digest_of
from rayflake.plan.code.copies import Copies
from rayflake.plan.code.own_files import BUILD_INPUTS
from rayflake.plan.code.patterns import Anywhere
from rayflake.plan.outline import Outline
from rayflake_core.layers.code import entries_in
from rayflake_core.layers.tar import Entry

_is_build_input = Anywhere(BUILD_INPUTS)

# Runs the backend of a package, with the version from git if it needs one, and has the link keep the store path.
RunBackend = Callable[[str, str | None, Path], Path]


class Result(NamedTuple):
    # In the store.
    folder: Path
    # Of what it adds to the image.
    digest: str

    @property
    def needs_audit(self) -> bool:
        """It has a library, or more outside /workspace than any package has."""
        outside = (name for name in entries_in(self.folder / "installed") if not name.startswith("bin/"))
        return any(".dist-info/" not in name for name in outside) or any(self.folder.rglob("*.so*"))


def _digest_of(files: Mapping[str, Entry], names: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for name in names:
        source = files.get(name, Entry()).source
        if isinstance(source, Path):
            source = os.fsencode(source.readlink()) if source.is_symlink() else source.read_bytes()
        digest.update(os.fsencode(name) + (b"\0" if source is None else hashlib.sha256(source).digest()))
    return digest.hexdigest()


def _has_own_version(record: dict[str, Any]) -> bool:
    """Whether the backend passed over the version from git. If so, a commit changes nothing."""
    offered, taken = ([int(each) for each in re.findall(r"\d+", record[key] or "")] for key in ("git", "version"))
    return bool(offered) and offered[:2] != taken[:2]


class BackendResults:
    def __init__(self, project: Project, outline: Outline, copies: Copies) -> None:
        self._project, self._outline, self._copies = project, outline, copies

    def _listing(self, *, to_mount: bool) -> str:
        """A backend may ask whether any file exists, and that cannot be seen."""
        files = {name: each for name, each in self._copies.own_source.items() if not to_mount or _is_build_input(name)}
        links = [name for name, each in files.items() if isinstance(each.source, Path) and each.source.is_symlink()]
        return digest_of([[(name, each.mode) for name, each in files.items()], _digest_of(files, links)])

    def _key(self, own: OwnPackage) -> str:
        local = self._copies.base_digest if self._outline.backends[own.name] else None
        return local_key(self._project, key_of("backend", own.name, self._outline.digest, local))

    def _still_serves(self, record: dict[str, Any], git: GitVersion, *, to_mount: bool) -> bool:
        return bool(
            Path(record["folder"]).exists()
            and record["inputs" if to_mount else "files"] == self._listing(to_mount=to_mount)
            and record["content"] == _digest_of(self._copies.own_source, record["read"])
            and (to_mount or record["git"] == git.version or _has_own_version(record))
        )

    def _record_of(self, folder: Path, git: GitVersion) -> dict[str, Any]:
        result, files = json.loads((folder / "result.json").read_bytes()), entries_in(folder)
        return {
            "folder": str(folder),
            "digest": digest_of([result["roots"], _digest_of(files, sorted(files.keys() - {"result.json"}))]),
            "version": result["version"],
            "git": git.version,
            "files": self._listing(to_mount=False),
            "inputs": self._listing(to_mount=True),
            "read": result["read"],
            "content": _digest_of(self._copies.own_source, result["read"]),
        }

    def of(self, own: OwnPackage, run: RunBackend, *, to_mount: bool) -> Result:
        """One `to_mount` the project's folder over outlasts a commit, and a new file that no compiler would take."""
        git = GitVersion(None, "") if own.version else version_from_git(self._project.folder / own.path)
        link = state_folder(self._project, "backends") / own.name
        record = recall(file := link.with_name(f"{own.name}.json"), key := self._key(own))
        if not (record and self._still_serves(record, git, to_mount=to_mount)):
            record = self._record_of(run(own.name, git.version, link), git)
            remember(file, record | {"key": key})
        if git.doubt and not to_mount and record["version"] == (git.version or "0.0.0"):
            print(f"warning: {own.name} gets the version {record['version']}, since {git.doubt}", file=sys.stderr)
        return Result(Path(record["folder"]), record["digest"])
