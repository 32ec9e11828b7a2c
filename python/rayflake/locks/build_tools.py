"""The packages that each source package is built with."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from rayflake.locks.build_requirements import declared_in, parse_requirement
from rayflake.locks.crates import RUST, compiles_rust, crates_in
from rayflake.locks.names import POETRY
from rayflake.locks.record import Backends
from rayflake.locks.selection import Selection
from rayflake.locks.stock import stock_wheels
from rayflake.model.package import Crate, NativePackage, Package, by_name
from rayflake.model.project import Project
from rayflake.model.reading import digest_of
from rayflake.model.target import Target
from rayflake.model.workspace import UvSettings, for_package
from rayflake_core.names import normalize_name


def backend_key(package: Package) -> str:
    """What rayflake.lock files a source package's backends under."""
    return f"{package.name} {package.sha256 or package.path}"


@dataclass(frozen=True)
class BuildTools:
    project: Project
    lock: str
    selection: Selection
    target: Target
    recorded: Mapping[str, Backends]
    rust: tuple[NativePackage, ...] = ()

    @property
    def uv(self) -> UvSettings:
        """Poetry reads none of uv's settings."""
        return UvSettings() if self.lock == POETRY else self.project.workspace.uv

    def declared_locally(self, package: Package) -> list[str] | None:
        """What a folder or a file on this machine asks to be built with. None for a package that is elsewhere."""
        if package.path is None:
            return None
        return declared_in(package.name, self.project.folder / package.path, package.subdirectory)

    def added_by_settings(self, package: Package) -> list[str]:
        """uv's `extra-build-dependencies`, and the `build-requires` setting. Poetry's reader sees to the latter."""
        name, locked = package.name, by_name(self.selection.packages)
        ours = () if self.lock == POETRY else self.project.settings.source_of(name).build_requires
        entries = [*for_package(self.uv.extra_build_dependencies, name, ())]
        entries += [{"requirement": each, "match-runtime": True} for each in ours]
        added = []
        for entry in (each if isinstance(each, dict) else {"requirement": each} for each in entries):
            wanted = parse_requirement(name, entry["requirement"])
            held = locked.get(normalize_name(wanted.name)) if entry.get("match-runtime") else None
            added += [str(wanted), *([f"{wanted.name}=={held.version}"] if held and held.version else [])]
        return added

    def asked_digest(self, package: Package) -> str:
        """Covers what can change while a source package's key in rayflake.lock stays."""
        asked = (self.declared_locally(package) or []) + self.added_by_settings(package)
        return digest_of([self.target.python, self.target.glibc, asked])

    def _is_own(self, package: Package) -> bool:
        return any(own.name == package.name for own in self.selection.own)

    def of(self, package: Package) -> list[Package]:
        recorded, locked = self.recorded.get(backend_key(package)), self.selection.tools.get(package.name)
        tools = dict(stock_wheels(self.target, "frontend"))
        if self._is_own(package):
            tools |= stock_wheels(self.target, "editable")
        if recorded and recorded.packages is not None:
            tools |= by_name(recorded.packages)
        elif not (locked and locked.are_complete):
            tools |= stock_wheels(self.target, "backends")
        tools |= by_name(locked.packages if locked else ())
        if self.lock == POETRY and self._is_own(package):
            tools.setdefault("poetry-core", stock_wheels(self.target, "backends")["poetry-core"])
        if not self.uv.isolates(package.name):
            tools |= by_name(
                each for each in self.selection.packages if not each.is_source or self.uv.isolates(each.name)
            )
        return [each for name, each in sorted(tools.items()) if name != package.name]

    def crates_of(self, package: Package, native: Collection[str]) -> tuple[Crate, ...] | None:
        """None unless it is built with Rust. `native` names the native packages that its build sees."""
        if not (RUST in native or compiles_rust(by_name(self.of(package)))):
            return None
        if package.path is None:
            recorded = self.recorded.get(backend_key(package))
            return recorded.crates if recorded else None
        # A member of a cargo workspace has its Cargo.lock above it.
        return crates_in(package.name, self.project.folder / ("." if self._is_own(package) else package.path))

    def meet(self, package: Package, asked: list[str]) -> bool:
        available = by_name(self.of(package))
        for wanted in (parse_requirement(package.name, text) for text in asked):
            if wanted.marker is None or wanted.marker.evaluate(self.target.markers):
                found = available.get(normalize_name(wanted.name))
                if not found or wanted.url or wanted.extras - {"toml"}:
                    return False
                if found.version and not wanted.specifier.contains(found.version, prereleases=True):
                    return False
        return True

    def are_locked_for(self, package: Package) -> bool:
        recorded = self.recorded.get(backend_key(package))
        # poetry.lock can name the tools itself, in its `build` group. Without one, it asks for rayflake's.
        if self.lock == POETRY and not ((recorded and recorded.packages) or self._is_own(package)):
            return True
        if recorded and recorded.asked == self.asked_digest(package):
            return True
        local = self.declared_locally(package)
        return local is not None and self.meet(package, local + self.added_by_settings(package))
