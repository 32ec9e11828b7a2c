"""Checks that the lock has what a package needs, where only its backend could say what that is."""

import zipfile
from email.parser import BytesHeaderParser
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement

from rayflake_core.errors import BuildError, redact
from rayflake_core.names import normalize_name


def _metadata_in(built: Path) -> bytes:
    """`built` holds a wheel, or an editable install."""
    for wheel in built.glob("*.whl"):
        return next(zipfile.Path(wheel).glob("*.dist-info/METADATA")).read_bytes()
    return next(built.glob("installed/lib/*/site-packages/*.dist-info/METADATA")).read_bytes()


def _is_met(wanted: Requirement, versions: dict[str, str | None]) -> bool:
    if (name := normalize_name(wanted.name)) not in versions:
        return False
    return not (version := versions[name]) or wanted.specifier.contains(version, prereleases=True)


def build(spec: dict[str, Any], out: Path) -> None:
    lines = BytesHeaderParser().parsebytes(_metadata_in(Path(spec["built"]))).get_all("Requires-Dist", [])
    places = [spec["markers"] | {"extra": extra} for extra in ("", *spec["extras"])]
    for wanted in map(Requirement, lines):
        is_wanted = wanted.marker is None or any(map(wanted.marker.evaluate, places))
        is_overridden = normalize_name(wanted.name) in spec["overridden"]
        if is_wanted and not (is_overridden or _is_met(wanted, spec["versions"])):
            wanted.marker = None
            raise BuildError(
                f"the image would not work: {spec['lock']} is stale. {spec['name']} needs {redact(str(wanted))}, "
                "which is not locked. Run `rayflake lock`."
            )
    out.touch()
