"""Solving the native packages on conda-forge."""

import asyncio
from collections.abc import Collection, Sequence
from typing import Any

import msgspec
import rattler
import rattler.exceptions

from rayflake.data import DATA
from rayflake.locks.native.names import conda_spec, describe_unknown, name_in
from rayflake.model.package import NativePackage
from rayflake.model.project import Project
from rayflake.model.target import GLIBC_PACKAGE
from rayflake_builders.conda.channel import channel_url
from rayflake_builders.conda.lock_entry import lock_entry
from rayflake_core.cpu import CPU
from rayflake_core.errors import UserError, redact

Packages = Sequence[NativePackage]

# It needs Python only for bindings that images leave out, and conda-forge doesn't build it for every Python.
_FOR_ANY_PYTHON = ("util-linux",)


def base_specs() -> list[str]:
    """What every image has. A stored lock stays current without what this list gains, and `rayflake lock` adds that."""
    lines = (DATA / "base-packages.txt").read_text().splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def has_base_packages(names: Collection[str]) -> bool:
    return all(line.split()[0] in names for line in base_specs())


def solve(project: Project, python: str, glibc: str, pinned: Packages, update: Collection[str]) -> list[NativePackage]:
    """Solves the base packages and the project's own. A pin stays unless `update` names it or it cannot.

    `python` is a version spec, such as 3.12.*.
    """
    asked = [_parse_spec(project, spec) for spec in project.settings.native_packages]
    # The project's own limit on a version replaces rayflake's.
    overridden = {spec.name.normalized for spec in asked if spec.version}
    base = [line for line in base_specs() if line.split()[0] not in overridden]
    specs = [rattler.MatchSpec(line) for line in [f"python {python}", f"{GLIBC_PACKAGE} {glibc}.*", *base]] + asked
    try:
        records = asyncio.run(_solve(project, specs, glibc, pinned, update))
    except UserError:
        raise
    except Exception as error:  # rattler's exceptions share no base class
        raise UserError(
            f"{project.file}: the native packages could not be solved.\n{redact(str(error))}\n"
            "Check `native-packages`, or set CONDA_CHANNEL_ALIAS to your conda mirror."
        ) from None
    # Wheels own site-packages, so conda's pure Python libraries (gdb asks for two) stay out.
    libraries = [record for record in records if record.noarch.python]
    for record in libraries:
        if any(spec.matches(record) for spec in asked):
            name = record.name.normalized
            raise UserError(
                f"native-packages: {name} is a Python library. Add it to the project's dependencies instead."
            )
    entries = [lock_entry(record) for record in records if not record.noarch.python]
    return sorted(msgspec.convert(entries, list[NativePackage]), key=lambda package: package.name)


def _parse_spec(project: Project, text: str) -> Any:
    advice = f"{project.file}: native-packages: write {text!r} as NAME or as 'NAME VERSION'"
    if "::" in text or "/" in text:
        raise UserError(f"{advice}, with no channel. Every package comes from conda-forge.")
    # Debian's and Fedora's names may have a plus, and conda's can't.
    if "+" in (name := name_in(conda_spec(text))):
        raise UserError(f"{project.file}: native-packages: {describe_unknown([name], ())}")
    try:
        return rattler.MatchSpec(conda_spec(text))
    except (rattler.exceptions.InvalidMatchSpecError, rattler.exceptions.InvalidPackageNameError):
        raise UserError(f"{advice}, such as 'ffmpeg 7.*'.") from None


async def _solve(
    project: Project, specs: list[Any], glibc: str, pinned: Packages, update: Collection[str]
) -> list[rattler.RepoDataRecord]:
    gateway = rattler.Gateway()
    channels = [rattler.Channel(channel_url())]
    platforms: Any = [CPU.conda_subdir, "noarch"]
    known = {name.normalized for name in await gateway.names(channels, platforms)}
    if unknown := [name for spec in specs if (name := spec.name.normalized) not in known]:
        raise UserError(f"{project.file}: native-packages: {describe_unknown(unknown, known)}")
    kept = {entry.file: entry.name for entry in pinned if entry.name not in update}
    found = await gateway.query(channels, platforms, list(kept.values()), recursive=False) if kept else []
    # What the solver may assume of a node. There is no __cuda, which keeps conda's own CUDA out of OpenMPI's solve.
    node = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
        for name, version in (("__glibc", glibc), ("__linux", "5.10"), ("__unix", "0"))
    ]
    locked = [record for records in found for record in records if record.file_name in kept]
    depends = {record.file_name: record.depends for record in locked}
    for record in (record for record in locked if record.name.normalized in _FOR_ANY_PYTHON):
        record.depends = [spec for spec in record.depends if not spec.startswith("python")]
    solved = await rattler.solve(
        channels,
        specs,
        gateway=gateway,
        platforms=platforms,
        locked_packages=locked,
        virtual_packages=node,
    )
    for record in solved:
        record.depends = depends.get(record.file_name, record.depends)
    return solved
