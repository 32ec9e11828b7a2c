"""A locked package, as every reader gives it and as rayflake.lock stores it."""

import re
from collections.abc import Iterable
from typing import Protocol, TypeVar

import msgspec


class _Origin(msgspec.Struct, frozen=True, tag_field="kind", omit_defaults=True):
    pass


class FromIndex(_Origin, frozen=True, tag="index"):
    # None is the public index, or whatever pip is set to in its place.
    index: str | None = None


class FromUrl(_Origin, frozen=True, tag="url"):
    url: str


class FromGit(_Origin, frozen=True, tag="git"):
    url: str
    commit: str


class FromFile(_Origin, frozen=True, tag="file"):
    path: str


class FromFolder(_Origin, frozen=True, tag="folder"):
    path: str
    editable: bool = False


Origin = FromIndex | FromUrl | FromGit | FromFile | FromFolder
PUBLIC = FromIndex()


class Package(msgspec.Struct, frozen=True):
    name: str
    # None for a folder whose backend computes it.
    version: str | None
    origin: Origin
    # None for a folder.
    file: str | None = None
    # None too where the lock has none, and `rayflake lock` is yet to record it.
    sha256: str | None = None
    subdirectory: str = "."
    size: int | None = None

    @property
    def is_source(self) -> bool:
        return not (self.file or "").endswith(".whl")

    @property
    def path(self) -> str | None:
        """From the project's folder, for a package that lies on this machine."""
        return self.origin.path if isinstance(self.origin, FromFile | FromFolder) else None


class NativePackage(msgspec.Struct, frozen=True):
    name: str
    version: str
    build: str
    subdir: str
    file: str
    sha256: str
    license: str | None
    # Names alone.
    depends: tuple[str, ...]


class Crate(msgspec.Struct, frozen=True, order=True):
    name: str
    version: str
    sha256: str


class _Named(Protocol):
    @property
    def name(self) -> str: ...


_Package = TypeVar("_Package", bound=_Named)


def by_name(packages: Iterable[_Package]) -> dict[str, _Package]:
    return {package.name: package for package in packages}


def git_file(name: str, commit: str) -> str:
    return f"{name}-{commit}.tar"


# A user alone counts only over HTTP, where it is a token. `git@` is none.
_LOGIN = re.compile(r"(?<=://)[^/\s@\"']*:[^/\s\"']*@|(?:(?<=http://)|(?<=https://))[^/\s\"']+@")


def without_logins(text: str) -> str:
    """Takes the passwords and tokens out of the addresses in a text."""
    return _LOGIN.sub("", text)
