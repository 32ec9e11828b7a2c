"""rayflake.lock: the native packages, and what else a build needs that the project's own lock doesn't say."""

import json
from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec.structs import replace

from rayflake.files import write_atomically
from rayflake.locks.names import RECORD
from rayflake.locks.record_formats import FORMAT, migrated
from rayflake.locks.selection import RESTORE
from rayflake.model.package import Crate, FromFile, FromGit, NativePackage, Package, by_name
from rayflake.model.plan import StepResult
from rayflake.model.project import Project
from rayflake.model.reading import Table, check_size
from rayflake.model.target import GLIBC_PACKAGE, release_of
from rayflake_core.errors import UserError
from rayflake_core.layers.step_results import sha256_of

FILE_NAME = RECORD


class Backends(msgspec.Struct, frozen=True, omit_defaults=True):
    # A digest of what was asked for.
    asked: str
    # None where rayflake's own serve.
    packages: tuple[Package, ...] | None
    # For a source archive or a git commit with Rust in it. A folder's are read from the folder.
    crates: tuple[Crate, ...] | None = None


class Requirements(msgspec.Struct, frozen=True):
    """The exact files for a requirements file."""

    digest: str
    packages: tuple[Package, ...]


class Workbench(msgspec.Struct, frozen=True):
    # The Python and the glibc.
    target: tuple[str, str]
    shared: Mapping[str, str | None]
    packages: tuple[Package, ...]


class Record(msgspec.Struct, frozen=True, omit_defaults=True):
    """docs/architecture.md describes the keys."""

    specs: tuple[str, ...]
    packages: tuple[NativePackage, ...]
    lock: str | None = None
    git: Mapping[str, str] = {}
    hashes: Mapping[str, str] = {}
    backends: Mapping[str, Backends] = {}
    # The native packages that only compile Rust.
    rust: tuple[NativePackage, ...] = ()
    requirements: Requirements | None = None
    workbench: Workbench | None = None
    steps: Mapping[str, StepResult] = {}
    # The files that git tracks in spite of .gitignore, for a copy of the project that has no repository.
    committed: tuple[str, ...] = ()
    # Only those whose pins differ from these.
    variants: Mapping[str, "Record"] = {}

    def release_of(self, name: str) -> str | None:
        """Of a native package, if there is a lock."""
        return release_of(by_name(self.packages)[name].version) if self.packages else None

    def pins_alone(self) -> "Record":
        """Without what only the whole file has."""
        return replace(self, committed=(), variants={})

    @property
    def workbench_packages(self) -> tuple[Package, ...]:
        return self.workbench.packages if self.workbench else ()

    def with_hash(self, project: Project, package: Package) -> Package:
        """Where the project's own lock has none, and it can be had with no download."""
        if package.sha256 or not package.file:
            return package
        if isinstance(package.origin, FromGit):
            return replace(package, sha256=self.git.get(package.origin.commit))
        if isinstance(package.origin, FromFile) and (file := project.folder / package.origin.path).is_file():
            return replace(package, sha256=sha256_of(file))
        return replace(package, sha256=self.hashes.get(package.file))

    def render(self) -> bytes:
        return (json.dumps({"version": FORMAT} | self._in_order(), indent=2) + "\n").encode()

    def _in_order(self) -> Table:
        content = msgspec.to_builtins(self)
        tables = (key for key in ("git", "hashes", "backends", "steps") if key in content)
        variants = {name: each._in_order() for name, each in sorted(self.variants.items())}
        in_order = {key: dict(sorted(content[key].items())) for key in tables} | {"variants": variants}
        return {key: in_order.get(key, value) for key, value in content.items() if in_order.get(key) != {}}


NO_RECORD = Record((), ())


def read(path: Path) -> Record:
    check_size(path)
    try:
        content = json.loads(path.read_bytes())
        if (version := content["version"]) > FORMAT:
            raise UserError(f"{path} has format {version}, and this rayflake reads up to {FORMAT}. Upgrade rayflake.")
        return msgspec.convert(migrated(content), Record)
    except KeyError as error:
        raise UserError(f"{path} is damaged: it lacks {error}. {RESTORE}") from None
    except (ValueError, TypeError, AttributeError, RecursionError, msgspec.ValidationError) as error:
        raise UserError(f"{path} is damaged: {error}. {RESTORE}") from None


def whole_record(project: Project) -> Record:
    path = project.path(FILE_NAME)
    if not path.exists():
        return NO_RECORD
    record = read(path)
    if not all(
        {"python", GLIBC_PACKAGE} <= by_name(each.packages).keys() for each in [record, *record.variants.values()]
    ):
        raise UserError(f"{path} is damaged: it lacks Python or glibc. {RESTORE}")
    return record


def record_of(project: Project) -> Record:
    """That of its variant, if it has one of its own."""
    whole = whole_record(project)
    return whole.variants.get(str(project.settings.variant)) or whole.pins_alone()


def with_record(project: Project, record: Record) -> Record:
    """The whole file's, with this in place of what `record_of` gives."""
    whole, variant = whole_record(project), project.settings.variant
    if variant is None:
        return replace(record, committed=whole.committed, variants=whole.variants)
    if whole is NO_RECORD:
        raise UserError(f"{project.path(FILE_NAME)} does not exist. Run `rayflake lock`.")
    others = {name: each for name, each in whole.variants.items() if name != variant}
    return replace(whole, variants=others | ({} if record == whole.pins_alone() else {variant: record}))


def write_record(project: Project, whole: Record) -> None:
    if whole != whole_record(project):
        write_atomically(project.path(FILE_NAME), whole.render())
