"""What an image is built for, and what follows from that for markers and wheel tags."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from packaging import tags

from rayflake.data import table
from rayflake_core.cpu import CPU

KNOWN = table("target")
# The preferred one comes first.
PYTHONS: list[str] = KNOWN["pythons"]
GLIBCS: list[str] = KNOWN["glibcs"]
GLIBC_PACKAGE = f"sysroot_{CPU.conda_subdir}"

_OLDER_PLATFORM_NAMES = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}
_PATCH_RELEASES = range(40)


def release_of(version: str) -> str:
    """12.8 for 12.8.90."""
    return ".".join(version.split(".")[:2])


@dataclass(frozen=True)
class Target:
    # With its patch release, such as 3.12.11.
    python_version: str
    glibc: str
    arch: str = CPU.machine

    @property
    def python(self) -> str:
        return release_of(self.python_version)

    @property
    def markers(self) -> Any:
        """The kernel is the node's, so its values stand for any current one."""
        return {
            "implementation_name": "cpython",
            "implementation_version": self.python_version,
            "os_name": "posix",
            "platform_machine": self.arch,
            "platform_python_implementation": "CPython",
            "platform_release": "6.1.0",
            "platform_system": "Linux",
            "platform_version": "",
            "python_full_version": self.python_version,
            "python_version": self.python,
            "sys_platform": "linux",
        }

    @cached_property
    def ranks(self) -> dict[tags.Tag, int]:
        """The wheel tags that fit. The best has the lowest number."""
        systems = ["linux"]
        for minor in range(int(self.glibc.split(".")[1]), 4, -1):
            systems += filter(None, [f"manylinux_2_{minor}", _OLDER_PLATFORM_NAMES.get(minor)])
        platforms = [f"{system}_{self.arch}" for system in systems]
        version, cpython = tuple(map(int, self.python.split("."))), f"cp{self.python.replace('.', '')}"
        fitting = [
            *tags.cpython_tags(version, [cpython], platforms),
            *tags.compatible_tags(version, cpython, platforms),
        ]
        return {tag: rank for rank, tag in enumerate(fitting)}

    def __str__(self) -> str:
        return f"CPython {self.python} on {self.arch} Linux with glibc {self.glibc}"


@dataclass(frozen=True)
class PythonRange:
    """The Pythons that a project allows, and the file that says so."""

    text: str
    file: Path
    allows: Callable[[str], bool]

    def patches_of(self, release: str) -> list[str]:
        return [version for patch in _PATCH_RELEASES if self.allows(version := f"{release}.{patch}")]
