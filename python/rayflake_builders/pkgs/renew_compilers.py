"""Pins nix/pkgs/cuda-compilers anew: `PYTHONPATH=python python -Bm rayflake_builders.pkgs.renew_compilers`.

For a new CUDA release, add it here and to `newestGcc` in python/rayflake/data/cuda-compiler.json.
"""

import asyncio
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import rattler
import rattler.exceptions

from rayflake_builders.conda.channel import channel_url
from rayflake_builders.conda.lock_entry import lock_entry

_FOLDER = Path(__file__).parents[3] / "nix/pkgs/cuda-compilers"
_NVCC_RELEASES = ["12.1", "12.4", "12.6", "12.8", "12.9", "13.0", "13.1", "13.2"]
# Every CUDA 12 takes gcc 12, and from 12.4 on gcc 13.
_GCC_RELEASES = ["12", "13"]
_NODE = {"__glibc": "2.34", "__linux": "5.10", "__unix": "0"}
# The runtime's library is the project's own wheel. The others hold only links, or nothing.
_NOT_NEEDED = {"cuda-cudart", "cuda-cudart_linux-64", "cuda-cudart-dev", "cuda-cudart-static", "cuda-version"}


def _solve(*specs: str) -> list[rattler.RepoDataRecord]:
    node = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
        for name, version in _NODE.items()
    ]
    platforms: Any = ["linux-64", "noarch"]
    channels = [rattler.Channel(channel_url())]
    return asyncio.run(rattler.solve(channels, specs, platforms=platforms, virtual_packages=node))


def _nvcc(release: str) -> list[rattler.RepoDataRecord]:
    """The compiler, and the headers and static libraries that NVIDIA's wheels lack."""
    records = _solve(f"cuda-nvcc-impl {release}.*", "cuda-driver-dev_linux-64", "cuda-profiler-api")
    try:
        records += _solve(f"cuda-nvml-dev {release}.*")
    except rattler.exceptions.SolverError:
        # NVML is the driver's, so another release's header will do.
        records += _solve(f"cuda-nvml-dev {release.partition('.')[0]}.*")
    return [
        record
        for record in records
        if record.name.normalized.startswith(("cuda-", "libnvptxcompiler"))
        and record.name.normalized not in _NOT_NEEDED
    ]


def _gcc(release: str) -> list[rattler.RepoDataRecord]:
    """What belongs to this release alone. Its runtime libraries, binutils and glibc are the project's."""
    records = _solve(f"gcc {release}.*", f"gxx {release}.*", "conda-gcc-specs")
    (gcc,) = (record for record in records if record.name.normalized == "gcc")
    return [record for record in records if record.version == gcc.version]


def _write(name: str, records: Iterable[rattler.RepoDataRecord]) -> None:
    """In the format of rayflake.lock, with a line for each package."""
    lines = ",\n".join(sorted(json.dumps(lock_entry(record) | {"depends": []}) for record in records))
    (_FOLDER / f"{name}.lock").write_text(f'{{"version": 1, "specs": [], "git": {{}}, "packages": [\n{lines}\n]}}\n')


if __name__ == "__main__":
    for nvcc_release in _NVCC_RELEASES:
        _write(f"nvcc-{nvcc_release}", _nvcc(nvcc_release))
    for gcc_release in _GCC_RELEASES:
        _write(f"gcc-{gcc_release}", _gcc(gcc_release))
