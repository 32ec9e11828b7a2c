"""Getting as many stock pins as a project allows. The solvers only take hints, so this may ask one several times."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass

from rayflake.model.reading import Table
from rayflake_core.errors import UserError

# A lock's own entries, by name. It may hold a name in several versions, for different systems.
Pins = dict[str, list[Table]]


def pins_of(packages: Iterable[Table]) -> Pins:
    pins: Pins = {}
    for package in packages:
        pins.setdefault(package["name"], []).append(package)
    return pins


@dataclass(frozen=True)
class Solution:
    pins: Pins
    lock: bytes


class Pinning(ABC):
    """For one kind of package. `old` is what the project has."""

    kind: str

    def __init__(self, old: Pins, stock: Pins) -> None:
        self.old, self.stock = old, stock

    @abstractmethod
    def solve(self, hints: Pins) -> Solution: ...

    @abstractmethod
    def version_in(self, pins: Pins, name: str) -> str:
        """As the image would have it. Empty if it would not."""

    @abstractmethod
    def is_newer(self, one: str, other: str) -> bool: ...

    @abstractmethod
    def own_limit(self, name: str) -> str | None:
        """In words, what the project itself asks that rules the stock pin out."""

    @abstractmethod
    def objections(self, pins: Pins, name: str) -> dict[str, str]:
        """The packages that may rule the stock pin out, each with its reason in words."""

    def missed(self, pins: Pins) -> set[str]:
        versions = {name: {self.version_in(each, name) for each in (pins, self.stock)} for name in self.stock}
        return {name for name, both in versions.items() if len(both) > 1 and all(both)}

    def _attempt(self, hints: Pins) -> Solution | None:
        try:
            return self.solve(hints)
        except UserError:
            return None

    def best(self) -> Solution:
        hints = self.old | {
            name: pin for name, pin in self.stock.items() if not (name in self.old and self.own_limit(name))
        }
        best = self.solve(hints)

        # An addition's pin gives way only where that wins a stock pin.
        tried = [set[str]()]
        for name in sorted(self.missed(best.pins)):
            if name not in self.missed(best.pins) or self.own_limit(name):
                continue
            if (additions := self.objections(best.pins, name).keys() - self.stock.keys()) not in tried:
                tried.append(additions)
                looser = {other: pin for other, pin in hints.items() if other not in additions}
                if (trial := self._attempt(looser)) and self.missed(trial.pins) < self.missed(best.pins):
                    hints, best = trial.pins | looser, trial

        # Where the stock pin is out of reach, the old one is better than a third.
        missed = self.missed(best.pins)
        fallbacks = {name: self.old[name] for name in missed & self.old.keys()}
        if any(
            hints[name] != pin and self.version_in(best.pins, name) != self.version_in(self.old, name)
            for name, pin in fallbacks.items()
        ):
            trial = self._attempt(best.pins | fallbacks)
            if trial and self.missed(trial.pins) <= missed:
                return trial
        return best

    def not_taken(self, pins: Pins) -> list[str]:
        lines = []
        for name in sorted(self.missed(pins)):
            reason = self.own_limit(name) or "; ".join(self.objections(pins, name).values())
            lines.append(
                f"{name} ({self.kind}) is {self.version_in(pins, name)}, not {self.version_in(self.stock, name)}: "
                + (reason or "the solver found no way to combine that with the project's other packages")
            )
        return lines

    def moved_back(self, pins: Pins) -> list[str]:
        versions = ((name, self.version_in(self.old, name), self.version_in(pins, name)) for name in sorted(pins))
        return [
            f"{name} ({self.kind}): {was} -> {now}"
            for name, was, now in versions
            if was and now and self.is_newer(was, now)
        ]
