"""What every reader of a lock offers, and what it gives."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from rayflake.model.package import FromFolder, Package, by_name
from rayflake.model.reading import Table
from rayflake.model.target import PythonRange, Target
from rayflake_core.errors import UserError

RESTORE = "Restore it from version control, or delete it and run `rayflake lock`."
RUN_LOCK = "Run `rayflake lock` in the project's folder."


class SettingError(UserError):
    """One that no other Python would mend."""


class NoUsableFileError(UserError):
    def __init__(self, lock: Path, name: str, version: object, target: Target) -> None:
        super().__init__(
            f"{name} {version} has no usable file: {lock} lists no source archive and no wheel for {target}. "
            "Lock a version that has one, or limit the dependency with a marker."
        )
        self.name = name


@dataclass(frozen=True)
class Own:
    """A package that is installed from /workspace."""

    name: str
    version: str | None
    path: str
    pyproject: Table
    backend: str
    needs_backend: bool
    # As the lock has it, which may lead through a link.
    locked_path: str = "."

    @property
    def package(self) -> Package:
        return Package(self.name, self.version, FromFolder(self.path))


@dataclass(frozen=True)
class LockedTools:
    """What a lock itself has for a source package's build. Only Poetry's has any."""

    packages: tuple[Package, ...]
    # Whether they stand in place of rayflake's own backends.
    are_complete: bool


@dataclass(frozen=True)
class Selection:
    packages: tuple[Package, ...] = ()
    own: tuple[Own, ...] = ()
    # By the source package's name.
    tools: Mapping[str, LockedTools] = field(default_factory=dict)

    def by_name(self) -> dict[str, Package]:
        """The project's own too, as packages from folders."""
        return by_name([*self.packages, *(own.package for own in self.own)])

    @property
    def to_build(self) -> list[Package]:
        return [each for each in self.packages if each.is_source] + [o.package for o in self.own if o.needs_backend]

    def with_each(self, change: Callable[[Package], Package]) -> "Selection":
        tools = {name: replace(each, packages=tuple(map(change, each.packages))) for name, each in self.tools.items()}
        return replace(self, packages=tuple(map(change, self.packages)), tools=tools)


class Lock(Protocol):
    """It changes no file, and downloads no package."""

    # As the `lock` setting would have it.
    name: str
    path: Path
    # Why it no longer fits the project, with the fix.
    stale: str | None

    @property
    def pythons(self) -> PythonRange: ...

    @property
    def places(self) -> list[Path] | None:
        """The files, and the packages' folders, that decide whether it is stale. None if variables do too."""

    def select(self, target: Target) -> Selection:
        """What the project's own tool would install there."""

    def offers(self, package: str) -> tuple[list[str], list[str]]:
        """The project's extras and groups that would bring a package."""


@dataclass
class AbsentLock:
    name: str
    path: Path
    pythons: PythonRange
    stale: str | None
    places: None = None

    def select(self, target: Target) -> Selection:
        return Selection()

    def offers(self, package: str) -> tuple[list[str], list[str]]:
        return [], []


def fitting_wheels(names: Iterable[str], target: Target) -> list[tuple[int, tuple[object, ...], str]]:
    """Each with how close its tag is, and with its build number. More is better."""
    found: list[tuple[int, tuple[object, ...], str]] = []
    for name in names:
        # Most of a lock's files are for other systems, and this test is far cheaper than parsing their names.
        if name.endswith(".whl") and (target.arch in name or "any" in name.lower().rpartition("-")[2]):
            try:
                _, _, build, tags = parse_wheel_filename(name)
            except InvalidWheelFilename:
                continue
            found += [(-target.ranks[tag], build, name) for tag in tags if tag in target.ranks]
    return found
