"""A locked package as every reader gives it, and what a reader must offer."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import urlsplit

from rayflake.project.target import PythonRange, Target
from rayflake_core.errors import UserError

# name, version, origin, file, sha256, subdirectory and build. docs/architecture.md describes them.
Package = dict[str, Any]

RESTORE = "Restore it from version control, or delete it and run `rayflake lock`."


class NoUsableFileError(UserError):
    def __init__(self, lock: Path, name: str, version: object, target: Target) -> None:
        super().__init__(
            f"{name} {version} has no usable file: {lock} lists no source archive and no wheel for {target}. "
            "Lock a version that has one, or limit the dependency with a marker."
        )
        self.name = name


@dataclass
class Selection:
    packages: list[Package]
    # The packages that are installed from /workspace, each with name, version, path and build.
    own: list[Package] = field(default_factory=list)

    def by_name(self) -> dict[str, Package]:
        """Both kinds, the project's own as packages from folders."""
        own = [each | {"origin": {"kind": "folder", "path": each["path"]}, "subdirectory": "."} for each in self.own]
        return by_name(self.packages + own)


class Lock(Protocol):
    """A checked lock. It changes no file, and downloads no package."""

    path: Path
    pythons: PythonRange

    def select(self, target: Target) -> Selection:
        """What the project's own tool would install there."""


def by_name(packages: list[Package]) -> dict[str, Package]:
    return {package["name"]: package for package in packages}


def is_source(package: Package) -> bool:
    return not (package["file"] or "").endswith(".whl")


def backend_key(package: Package) -> str:
    """What rayflake.lock files a source package's build requirements under."""
    return f"{package['name']} {package.get('sha256') or package.get('origin', package)['path']}"


def git_file(name: str, commit: str) -> str:
    return f"{name}-{commit}.tar"


def has_password(url: str) -> bool:
    return bool(re.match(r"[a-z+]+://[^/@]*:[^/@]*@|https?://[^/@]+@", url))


def without_password(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl() if has_password(url) else url
