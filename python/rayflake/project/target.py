"""What an image is built for, and what follows from that for markers and wheel tags."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from packaging import tags

from rayflake.flake import shared_data
from rayflake.project.settings import Project, read_text
from rayflake_core.errors import UserError

KNOWN = shared_data("target.json")
# The preferred one comes first.
PYTHONS: list[str] = KNOWN["pythons"]
GLIBCS: list[str] = KNOWN["glibcs"]
GLIBC_PACKAGE = f"sysroot_{KNOWN['condaSubdir']}"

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
    arch: str = KNOWN["arch"]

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
    def tags(self) -> list[tags.Tag]:
        """The best comes first."""
        systems = ["linux"]
        for minor in range(int(self.glibc.split(".")[1]), 4, -1):
            systems += filter(None, [f"manylinux_2_{minor}", _OLDER_PLATFORM_NAMES.get(minor)])
        platforms = [f"{system}_{self.arch}" for system in systems]
        version, cpython = tuple(map(int, self.python.split("."))), f"cp{self.python.replace('.', '')}"
        return [*tags.cpython_tags(version, [cpython], platforms), *tags.compatible_tags(version, cpython, platforms)]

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


def cuda_of(packages: Iterable[dict[str, Any]]) -> str | None:
    runtimes = (package for package in packages if re.fullmatch(r"nvidia-cuda-runtime(-cu\d+)?", package["name"]))
    return next((release_of(package["version"]) for package in runtimes), None)


def _supported(what: str, version: str, known: list[str], file: Path) -> str:
    if version not in known:
        raise UserError(f"{file}: there is no image with {what} {version}. Choose from: {', '.join(sorted(known))}.")
    return version


def _pinned_python(file: Path) -> str | None:
    """None where the file names no version, but `system` or one of pyenv's environments."""
    lines = (line.strip().lower() for line in read_text(file, if_missing="").removeprefix("\ufeff").splitlines())
    request = next((line for line in lines if line and not line.startswith("#")), "")
    if found := re.fullmatch(r"(?:c?python[-@]?|cp|==|~=)?(\d)\.?(\d+)(?:\.[\d*]+)?(?:-.*|/envs/.*)?", request):
        return f"{found[1]}.{found[2]}"
    if re.match(r"pypy|graalpy|\d\.\d+", request):
        raise UserError(f"{file}: images have ordinary CPython, not {request}. Set `python` under [tool.rayflake].")
    return None


def choose_python(project: Project, allowed: PythonRange, pin_files: Iterable[Path]) -> str:
    """The `python` setting, else the first of `pin_files` that exists, else the preferred one that is allowed."""
    wanted, file = project.settings["python"], project.file
    if wanted is None and (pin := next(filter(Path.is_file, pin_files), None)):
        wanted, file = _pinned_python(pin), pin
    if wanted is None:
        if chosen := next(filter(allowed.patches_of, PYTHONS), None):
            return chosen
        raise UserError(
            f"{allowed.file}: the project is for Python {allowed.text}, and images have {', '.join(sorted(PYTHONS))}. "
            "Widen `requires-python`, and run `rayflake lock`."
        )
    if not allowed.patches_of(_supported("Python", wanted, PYTHONS, file)):
        raise UserError(
            f"{file} asks for Python {wanted}, and {allowed.file.name} allows {allowed.text}. "
            "Choose another, or widen `requires-python` and run `rayflake lock`."
        )
    return str(wanted)


def choose_glibc(project: Project, locked: str | None) -> str:
    return _supported("glibc", project.settings["glibc"] or locked or GLIBCS[0], GLIBCS, project.file)
