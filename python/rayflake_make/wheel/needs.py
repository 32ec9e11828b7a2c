"""Checks that the lock has what a package needs, where only its backend could say what that is."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from msgspec import Struct

from rayflake_core.errors import BuildError, redact
from rayflake_core.names import normalize_name


class ComputedNeeds(Struct, frozen=True):
    """For the packages whose dependencies only their backend can tell. A build holds the lock against those."""

    # The extras that each is installed with, by its name.
    extras: Mapping[str, tuple[str, ...]]
    markers: Mapping[str, str]
    # The names for which the project's settings overrule a package.
    overridden: tuple[str, ...]
    # What errors name.
    lock: str

    def check(self, name: str, requires: Iterable[str], versions: Mapping[str, str | None]) -> None:
        """`versions` are those of the image's packages, where they are known."""
        # Imported late: it is slow to load, and few projects have such a package.
        from packaging.requirements import Requirement

        places = [{**self.markers, "extra": extra} for extra in ("", *self.extras[name])]
        for wanted in map(Requirement, requires):
            is_wanted = wanted.marker is None or any(map(wanted.marker.evaluate, places))
            version = versions.get(other := normalize_name(wanted.name))
            is_met = other in versions and (not version or wanted.specifier.contains(version, prereleases=True))
            if is_wanted and not (is_met or other in self.overridden):
                wanted.marker = None
                raise BuildError(
                    f"the image would not work: {self.lock} is stale. {name} needs {redact(str(wanted))}, "
                    "which is not locked. Run `rayflake lock`."
                )

    def check_editable(self, name: str, result: Path, versions: Mapping[str, str | None]) -> None:
        """`result` is what rayflake_builders/wheel/editable.py wrote."""
        from email.parser import BytesHeaderParser

        if name in self.extras:
            metadata = next(result.glob("installed/lib/*/site-packages/*.dist-info/METADATA")).read_bytes()
            self.check(name, BytesHeaderParser().parsebytes(metadata).get_all("Requires-Dist", []), versions)
