"""[tool.rayflake] with its defaults. docs/settings.md describes each key, and data/settings.schema.json its form."""

from collections.abc import Mapping
from typing import Literal

import msgspec

from rayflake.model.reading import Table
from rayflake.model.users import DEFAULT_USER, User, parse_user
from rayflake_core.names import normalize_name

# In `include`, it stands for the files that go in without that setting.
USUAL_FILES = "..."


class SourceSettings(msgspec.Struct, frozen=True, rename="kebab"):
    build_requires: tuple[str, ...] = ()
    environment: Mapping[str, str] = {}
    # Empty says that no GPU code is wanted, and None says nothing.
    cuda_architectures: tuple[str, ...] | None = None
    jobs: int | None = None
    # None leaves the choice to plan/built_against.py.
    native_packages: tuple[str, ...] | None = None
    patches: tuple[str, ...] = ()


class Download(msgspec.Struct, frozen=True):
    url: str
    sha256: str
    executable: bool = False


class Settings(msgspec.Struct, frozen=True, rename="kebab"):
    name: str | None = None
    tag: str | None = None
    lock: str | None = None
    python: str | None = None
    glibc: str | None = None
    # None leaves the choice to the project's own tool.
    groups: tuple[str, ...] | None = None
    extras: tuple[str, ...] = ()
    native_packages: tuple[str, ...] = ()
    include: tuple[str, ...] | None = None
    exclude: tuple[str, ...] = ()
    environment: Mapping[str, str] = {}
    labels: Mapping[str, str] = {}
    user: str = DEFAULT_USER
    leave_out: Mapping[str, tuple[str, ...]] = {}
    patches: Mapping[str, tuple[str, ...]] = {}
    files: Mapping[str, Download] = {}
    entrypoint: tuple[str, ...] | None = None
    command: tuple[str, ...] | None = None
    ignore_findings: tuple[str, ...] = ()
    compression: Literal["zstd", "gzip"] = "zstd"
    lazy: bool = False
    workbench: bool = False
    source: Mapping[str, SourceSettings] = {}

    @property
    def include_patterns(self) -> list[str]:
        return [pattern for pattern in self.include or () if pattern != USUAL_FILES]

    @property
    def takes_usual_files(self) -> bool:
        return self.include is None or USUAL_FILES in self.include

    @property
    def image_user(self) -> User:
        user = parse_user(self.user)
        assert user
        return user

    def source_of(self, name: str) -> SourceSettings:
        return self.source.get(name, SourceSettings())


def settings_from(checked: Table) -> Settings:
    """`manifest` is left out: how an image is deployed is no part of it."""
    by_package = {
        key: {normalize_name(name): value for name, value in checked.get(key, {}).items()}
        for key in ("source", "leave-out", "patches")
    }
    implied = {"compression": "gzip"} if checked.get("lazy") else {}
    return msgspec.convert(checked | by_package | implied, Settings, strict=False)
