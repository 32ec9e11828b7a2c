"""Which of the project's added native packages a source package's build sees. A change to any other leaves it be."""

from collections.abc import Iterable, Mapping

from rayflake.data import table
from rayflake.locks.native.names import conda_spec, name_in
from rayflake.model.package import NativePackage
from rayflake.model.settings import Settings


def named_in(specs: Iterable[str]) -> set[str]:
    return {name_in(conda_spec(spec)) for spec in specs}


class BuiltAgainst:
    def __init__(self, settings: Settings, native: Mapping[str, NativePackage], base: Iterable[str]) -> None:
        self._settings, self.packages, self._base = settings, native, set(base)

    def _with_needs(self, names: Iterable[str]) -> set[str]:
        found, waiting = set(), list(names)
        while waiting:
            if (name := waiting.pop()) in self.packages and name not in found:
                found.add(name)
                waiting += self.packages[name].depends
        return found

    def hidden_from(self, package: str, *, has_options: bool) -> tuple[str, ...]:
        """`has_options` says whether the build gets variables or settings, which may have it compile more."""
        asked, rules = named_in(self._settings.native_packages), table("built-against")
        if (chosen := self._settings.source_of(package).native_packages) is not None:
            seen = named_in(chosen)
        elif package in rules["compileOnlyWhenTold"] and not has_options:
            seen = set()
        else:
            # A package of a like name may wrap the program.
            seen = asked.difference(name for name in rules["programs"] if name not in package)
        return tuple(sorted(self._with_needs(asked - seen) - self._with_needs(seen | self._base)))
