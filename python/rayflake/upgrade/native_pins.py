"""The stock native pins, for a project's own Python and glibc."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
import rattler

from rayflake.files import write_atomically
from rayflake.locks.choose import choose_lock, open_lock
from rayflake.locks.names import POETRY, UV
from rayflake.locks.native.names import conda_spec
from rayflake.locks.record import FILE_NAME, record_of, with_record
from rayflake.locks.renew import Update, renew_locks
from rayflake.locks.stock import stock_native
from rayflake.model.package import NativePackage
from rayflake.model.target import Target
from rayflake.upgrade.draft import Draft
from rayflake.upgrade.pins import Pinning, Pins, Solution, pins_of
from rayflake_core.errors import UserError


@contextmanager
def _left_alone(lock: Path) -> Iterator[None]:
    """`rayflake lock` renews the Python lock too. uv does so in place, where a setup.py hid that it was stale."""
    if lock.name not in (POETRY, UV):
        # No other is written, and the setup.py that stands for a setup.cfg need not exist.
        yield
        return
    before = lock.read_bytes()
    try:
        yield
    finally:
        if has_changed := lock.read_bytes() != before:
            write_atomically(lock, before)
    if has_changed and lock.name == UV:
        raise UserError(f"{lock} is stale: the project changed since it was written. Run `rayflake lock` first.")


def _pins_of(packages: Iterable[NativePackage]) -> Pins:
    return pins_of(map(msgspec.to_builtins, packages))


class NativePinning(Pinning):
    kind = "native"

    def __init__(self, draft: Draft, target: Target) -> None:
        self._draft, project = draft, draft.project
        self._record, self._specs = record_of(project), project.settings.native_packages
        lock = open_lock(project, choose_lock(project, self._record), self._record)
        self._python_lock, self._pythons = lock.path, lock.pythons
        stock = _pins_of(stock_native(target.python, target.glibc).values())
        super().__init__(_pins_of(self._record.packages) or stock, stock)

    def is_done(self) -> bool:
        has_all = all(self.version_in(self.old, name) == self.version_in(self.stock, name) for name in self.stock)
        return has_all and bool(self._specs or self.old.keys() == self.stock.keys())

    def solve(self, hints: Pins) -> Solution:
        """`rayflake lock` does it, and renews the rest of rayflake.lock too."""
        packages = [pin[0] for name, pin in sorted(hints.items()) if self._specs or name in self.stock]
        # A lock that names no specs is solved again if the project has some, and is taken as it is if not.
        pins = msgspec.convert(packages, tuple[NativePackage, ...])
        hinted = msgspec.structs.replace(self._record, specs=(), packages=pins)
        self._draft.write(
            FILE_NAME,
            with_record(self._draft.project, hinted).render(),
        )
        with _left_alone(self._python_lock):
            renew_locks(self._draft.project, Update())
        return Solution(_pins_of(record_of(self._draft.project).packages), self._draft.read(FILE_NAME))

    def version_in(self, pins: Pins, name: str) -> str:
        return "{version} {build}".format(**pins[name][0]) if name in pins else ""

    def is_newer(self, one: str, other: str) -> bool:
        return rattler.Version(one.split()[0]) > rattler.Version(other.split()[0])

    def own_limit(self, name: str) -> str | None:
        version = self.stock[name][0]["version"]
        if name == "python" and not self._pythons.allows(version):
            return f"the project is for Python {self._pythons.text}"
        for text in self._specs:
            spec = rattler.MatchSpec(conda_spec(text))
            limit = spec.version if spec.name.normalized == name else None
            if limit and not rattler.VersionSpec(limit).matches(rattler.Version(version)):
                return f"`native-packages` asks for {text}"
        return None

    def objections(self, pins: Pins, name: str) -> dict[str, str]:
        """rayflake.lock has the names that a package depends on, and not its limits."""
        missed = self.missed(pins)
        unlike_stock = sorted((pins.keys() - self.stock.keys()) | missed)
        users = {other: f"{other} depends on it" for other in unlike_stock if name in pins[other][0]["depends"]}
        return users or {other: f"it depends on {other}" for other in self.stock[name][0]["depends"] if other in missed}
