"""What `rayflake lock` moved, in words."""

from collections.abc import Iterable

from rayflake.locks.choose import path_of
from rayflake.locks.names import POETRY, REQUIREMENTS, UV, kind_of
from rayflake.locks.poetry.lock import parse
from rayflake.locks.record import Record
from rayflake.locks.selection import RESTORE
from rayflake.model.package import Package
from rayflake.model.project import Project
from rayflake.model.reading import read_text, read_toml
from rayflake.model.target import GLIBC_PACKAGE

# Names and versions. A lock may hold a name in several versions.
Pins = list[tuple[str, str]]


def _pins_of(packages: Iterable[Package]) -> Pins:
    return [(each.name, each.version or "dynamic") for each in packages]


def _python_pins(project: Project, name: str, record: Record) -> Pins:
    """Of every group."""
    path = path_of(project, name)
    if kind_of(name) == REQUIREMENTS or not path.exists():
        return _pins_of(record.requirements.packages if record.requirements else ())
    lock = parse(read_text(path), path) if name == POETRY else read_toml(path, if_broken=RESTORE)
    entries = lock.get("package" if name in (POETRY, UV) else "packages", [])
    return [(each["name"], each.get("version", "dynamic")) for each in entries if "name" in each]


def pins_in(project: Project, name: str, record: Record) -> dict[str, Pins]:
    """By the kind of package."""
    return {
        "Python": _python_pins(project, name, record),
        "workbench": _pins_of(record.workbench_packages),
        "native": [(each.name, f"{each.version} {each.build}") for each in record.packages + record.rust],
    }


def changes(before: dict[str, Pins], after: dict[str, Pins], record: Record) -> list[str]:
    """A line for each pin that moved, and one for all the kinds that had no pins."""

    def versions(pins: Pins, name: str) -> str:
        return ", ".join(sorted(version for each, version in pins if each == name)) or "absent"

    lines = [
        f"{name} ({kind}): {versions(old, name)} -> {versions(after[kind], name)}"
        for kind, old in before.items()
        if old
        for name in sorted({name for name, _ in set(old) ^ set(after[kind])})
    ]
    if counts := [f"{len(dict(new))} {kind}" for kind, new in after.items() if new and not before[kind]]:
        target = f"Python {record.release_of('python')} and glibc {record.release_of(GLIBC_PACKAGE)}"
        lines.append(f"Locked {' and '.join(counts)} packages, for {target}.")
    return lines
