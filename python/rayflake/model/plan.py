"""The plan: all that a build learns of a project's locks and settings. Nix reads it as JSON."""

from collections.abc import Iterable, Iterator, Mapping

import msgspec

from rayflake.model.package import Crate, NativePackage, Package
from rayflake.model.project import Description
from rayflake.model.reading import Table
from rayflake.model.settings import Settings, Step
from rayflake_make.wheel.needs import ComputedNeeds


class Rust(msgspec.Struct, frozen=True):
    # Those of its packages that make up the compiler and cargo. They are in the image only if it asks for them.
    toolchain: tuple[NativePackage, ...]
    crates: tuple[Crate, ...]


class Build(msgspec.Struct, frozen=True, rename="kebab"):
    """How a source package becomes a wheel."""

    requires: tuple["PlannedPackage", ...]
    environment: Mapping[str, str]
    config_settings: Table
    cuda_architectures: tuple[str, ...]
    jobs: int | None
    patches: tuple[str, ...]
    # The image's native packages that it is built without.
    hidden: tuple[str, ...]
    rust: Rust | None = None


class PlannedPackage(Package, frozen=True):
    # None for a wheel.
    build: Build | None = None
    # None for one that only builds another.
    layer: str | None = None


class PlannedNative(NativePackage, frozen=True):
    layer: str


class OwnPackage(msgspec.Struct, frozen=True, rename="kebab"):
    """One that is installed from /workspace."""

    name: str
    version: str | None
    path: str
    # What of its pyproject.toml gives its metadata and its import roots.
    pyproject: Table
    # None where those say all.
    build: Build | None


class StepResult(msgspec.Struct, frozen=True):
    """What a step that uses the network wrote when it was locked."""

    # A digest of what it was given.
    asked: str
    # Of the tar, and a short hash of each path in it.
    sha256: str
    files: Mapping[str, str]


class PlannedStep(Step, frozen=True):
    layer: str = ""
    locked: StepResult | None = None


class Platform(msgspec.Struct, frozen=True):
    arch: str
    python: str
    glibc: str
    # The release of the project's own NVIDIA wheels.
    cuda: str | None


class ImageUser(msgspec.Struct, frozen=True):
    # UID[:GID]
    ids: str
    home: str


class Plan(msgspec.Struct, frozen=True):
    lock: str
    # A digest of every locked file.
    pins: str
    project: Description
    target: Platform
    settings: Settings
    user: ImageUser
    # The layers that hold packages, bottom first.
    layers: tuple[str, ...]
    native: tuple[PlannedNative, ...]
    packages: tuple[PlannedPackage, ...]
    # pip, uv and virtualenv where the lock lacks them, and the workbench's packages.
    tools: tuple[PlannedPackage, ...]
    own: tuple[OwnPackage, ...]
    steps: tuple[PlannedStep, ...]
    needs: ComputedNeeds | None = None

    @property
    def builds(self) -> list[Build]:
        """With those of the packages that build others."""
        builds = [own.build for own in self.own] + [package.build for package in self.with_build_tools()]
        return list(filter(None, builds))

    def with_build_tools(self) -> Iterator[PlannedPackage]:
        owns_tools = [tool for own in self.own if own.build for tool in own.build.requires]
        return _with_requirements([*self.packages, *owns_tools])


def _with_requirements(packages: Iterable[PlannedPackage]) -> Iterator[PlannedPackage]:
    for package in packages:
        yield package
        yield from _with_requirements(package.build.requires if package.build else ())
