"""Resolving a requirements file into exact files."""

import sys
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cached_property

from rayflake.locks.pip.indexes import pips_indexes
from rayflake.locks.pip.lock import RequirementsLock
from rayflake.locks.pylock import Document
from rayflake.locks.record import Requirements
from rayflake.locks.selection import Selection
from rayflake.locks.uv.compile import Sources, asking_again, compile_requirements
from rayflake.locks.uv.sources import refuse_ignored_sources
from rayflake.model.package import FromFolder, Package
from rayflake.model.project import Project
from rayflake.model.reading import Table
from rayflake.model.target import GLIBCS, Target
from rayflake_core.errors import UserError
from rayflake_core.names import normalize_name


def sources_for(project: Project, lock: RequirementsLock) -> Sources:
    """The file's own indexes, and pip's."""
    pips, own = pips_indexes(project), lock.file.index_options
    if any(option.startswith("--index-url") for option in own):
        pips = replace(pips, main=None)
    return Sources(pips, own, concealed=lock.file.concealed)


class RequirementsResolver:
    """`moving` names the packages that may leave their recorded version."""

    def __init__(self, project: Project, lock: RequirementsLock, moving: Collection[str], glibc: str | None) -> None:
        self._project, self._lock, self._moving, self._recorded_glibc = project, lock, moving, glibc
        self._resolved: dict[str, Document] = {}

    def _with_listed_hashes(self, entry: Table) -> Table:
        """As pip does, take only a file whose hash the requirements list, if they list any."""
        if not (listed := self._lock.file.hashes.get(entry["name"])):
            return entry

        def is_listed(file: Table) -> bool:
            return file.get("hashes", {}).get("sha256", min(listed)) in listed

        kept = {key: value for key, value in entry.items() if key not in ("sdist", "archive") or is_listed(value)}
        kept["wheels"] = list(filter(is_listed, entry.get("wheels", [])))
        if not (kept["wheels"] or kept.keys() & {"sdist", "archive"}):
            raise UserError(
                f"{self._lock.path}: no file of {entry['name']} {entry.get('version')} for this image has a hash that "
                "it lists. If you trust the index's files, renew the hashes."
            )
        return kept

    @cached_property
    def _sources(self) -> Sources:
        project, lock = self._project, self._lock
        elsewhere = set(map(normalize_name, project.workspace.uv.sources)) - lock.file.by_name
        refuse_ignored_sources(project, lock.path.name, kept=elsewhere)
        print("Resolving the Python packages", file=sys.stderr)
        return sources_for(project, lock)

    def _resolve(self, target: Target) -> Document:
        project, lock = self._project, self._lock
        # For the newest glibc, as on an ordinary Linux. The older one is kept where it serves too.
        widest = replace(target, glibc=project.settings.glibc or GLIBCS[-1])
        pinned = [package for package in lock.packages if package.name not in self._moving]
        failure = f"uv could not resolve {lock.path} for {widest}."
        options = asking_again(each.name for each in lock.packages if isinstance(each.origin, FromFolder))
        found = compile_requirements(
            project,
            lock.path,
            widest,
            self._sources,
            pinned=pinned,
            failure=failure,
            options=options,
            own=lock.own_line,
        )
        entries = [self._with_listed_hashes(entry) for entry in found.table.get("packages", [])]
        return replace(found, table=found.table | {"packages": entries})

    def packages_for(self, target: Target) -> list[Package]:
        lock = self._lock
        has_same_glibc = self._project.settings.glibc in (None, self._recorded_glibc)
        if lock.current_for == target.python and has_same_glibc and not (self._moving or lock.may_hide_changes):
            return list(lock.packages)
        if target.python not in self._resolved:
            self._resolved[target.python] = self._resolve(target)
        return self._sources.packages_in(self._resolved[target.python], target)

    def select(self, target: Target) -> Selection:
        return self._lock.selection_of(self.packages_for(target), target)

    def recorded(self, target: Target, with_hash: Callable[[Package], Package]) -> Requirements:
        packages = tuple(map(with_hash, self.packages_for(target)))
        # For files whose index gave no hash, now that one has been computed.
        for package in packages:
            if package.sha256 not in self._lock.file.hashes.get(package.name, [package.sha256]):
                raise UserError(
                    f"{package.file} has a hash that {self._lock.path} doesn't list. If you trust it, add it."
                )
        return Requirements(self._lock.digest(target.python, packages), packages)
