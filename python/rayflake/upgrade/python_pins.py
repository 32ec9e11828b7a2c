"""The stock Python pins, for a project that `rayflake init` made."""

import tomllib
from collections.abc import Iterator

import tomlkit
from poetry.core.constraints.version import Version, parse_constraint

from rayflake.locks.names import POETRY
from rayflake.locks.poetry.lock import content_hash, marker_holds
from rayflake.locks.poetry.tool import dependencies_of, solved_from
from rayflake.model.project import Project
from rayflake.model.reading import Table
from rayflake.model.target import Target
from rayflake.upgrade.pins import Pinning, Pins, Solution, pins_of
from rayflake_core.names import normalize_name


def _solution(lock: bytes) -> Solution:
    entries = tomllib.loads(lock.decode()).get("package", [])
    return Solution(pins_of(entry | {"name": normalize_name(entry["name"])} for entry in entries), lock)


def _limits(entry: Table) -> Iterator[tuple[str, str]]:
    """The names and versions that a locked package needs."""
    for name, stated in entry.get("dependencies", {}).items():
        for each in stated if isinstance(stated, list) else [stated]:
            limit = each if isinstance(each, str) else each.get("version", "*")
            yield normalize_name(name), f"=={limit}" if limit[:1].isdigit() else limit


def _allows(limit: str, version: str) -> bool:
    return parse_constraint(limit).allows(Version.parse(version))


class PythonPinning(Pinning):
    kind = "Python"

    def __init__(self, project: Project, target: Target, stock_lock: bytes) -> None:
        self._project, self._target = project, target
        self._old, self._stock = _solution(project.path(POETRY).read_bytes()), _solution(stock_lock)
        self._asked = [each for each in dependencies_of(project) if each.marker.validate(target.markers)]
        super().__init__(self._old.pins, self._stock.pins)

    def best(self) -> Solution:
        """Poetry takes minutes, so a lock that is right as it stands is taken as it stands."""
        for ready in (self._old, self._stock):
            if content_hash(self._project.pyproject).encode() in ready.lock and not self.missed(ready.pins):
                return ready
        return super().best()

    def solve(self, hints: Pins) -> Solution:
        entries = [entry for pin in hints.values() for entry in pin]
        # Poetry falls back on these by itself, which saves a search through the versions between.
        for name in hints.keys() & self.old.keys():
            lowest = min(Version.parse(entry["version"]) for entry in hints[name])
            entries += [entry for entry in self.old[name] if Version.parse(entry["version"]) < lowest]
        lock = tomlkit.dumps({"package": entries, "metadata": {"lock-version": "2.1"}})
        return _solution(solved_from(self._project, lock.encode()))

    def _entry_in(self, pins: Pins, name: str) -> Table:
        for entry in pins.get(name, []):
            stated = entry.get("markers", "")
            markers = [stated] if isinstance(stated, str) else [stated.get(group, "") for group in entry["groups"]]
            if any(marker_holds(each, self._target, frozenset(self._project.settings.extras)) for each in markers):
                return entry
        return {}

    def version_in(self, pins: Pins, name: str) -> str:
        return str(self._entry_in(pins, name).get("version", ""))

    def is_newer(self, one: str, other: str) -> bool:
        return Version.parse(one) > Version.parse(other)

    def own_limit(self, name: str) -> str | None:
        version = self.version_in(self.stock, name)
        for asked in (each for each in self._asked if each.name == name and version):
            if asked.is_direct_origin():
                return "pyproject.toml takes it from a file, a folder, an address or git"
            if not asked.constraint.allows(Version.parse(version)):
                return f"pyproject.toml asks for {asked.pretty_constraint}"
        return None

    def objections(self, pins: Pins, name: str) -> dict[str, str]:
        wanted, got = self.version_in(self.stock, name), self.version_in(pins, name)
        found = {
            other: f"{other} {self.version_in(pins, other)} needs {name} {limit}"
            for other in sorted(pins)
            for needed, limit in _limits(self._entry_in(pins, other))
            if needed == name and _allows(limit, got) and not _allows(limit, wanted)
        }
        for needed, limit in _limits(self._entry_in(self.stock, name)):
            has, in_stock = self.version_in(pins, needed), self.version_in(self.stock, needed)
            if has and in_stock and _allows(limit, in_stock) and not _allows(limit, has):
                found.setdefault(needed, f"that needs {needed} {limit}")
        source = next((each.source_name for each in self._asked if each.name == name and each.source_name), None)
        return found or ({name: f"pyproject.toml takes it from the source {source}"} if source else {})
