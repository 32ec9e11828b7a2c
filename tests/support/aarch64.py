"""This checkout's CLI on an aarch64 Python, under qemu. Nothing is installed on the host, nor registered with it."""

import asyncio
import importlib.metadata
import os
import shlex
import shutil
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

import rattler
from filelock import FileLock
from uv import find_uv_bin

from rayflake_builders.conda.channel import channel_url
from support.nix import ROOT
from support.process import run
from support.projects import write_files

PYTHON = "3.12.13"
_RELEASE = PYTHON.rpartition(".")[0]
_PLATFORMS = ("manylinux_2_28_aarch64", "manylinux_2_17_aarch64", "manylinux2014_aarch64")

# A stand-in for binfmt_misc: an aarch64 program that this Python starts runs under qemu too.
_START_UNDER_QEMU = """\
import os, shutil, subprocess

def start(self, args, executable, *rest, real=subprocess.Popen._execute_child):
    program = isinstance(args, (list, tuple)) and shutil.which(executable or args[0])
    if program:
        with open(program, "rb") as file:
            header = file.read(20)
        if header[:4] == b"\\x7fELF" and header[18] == 183:
            args, executable = [*{qemu!r}, "-0", args[0], program, *args[1:]], None
    return real(self, args, executable, *rest)

subprocess.Popen._execute_child = start
"""


@dataclass(frozen=True)
class Aarch64:
    prefix: Path

    @property
    def python(self):
        """A script that the host can start. It is that Python's `sys.executable`."""
        return self.prefix / "bin/python-under-qemu"

    def rayflake(self, *arguments, env=None, **options):
        """As `support.projects.rayflake`. uv, git and the other programs on the PATH are the host's."""
        return run(self.python, "-m", "rayflake", *arguments, env=env or os.environ, **options)


async def _install_python(prefix):
    specs = [f"python {PYTHON}.*", "sysroot_linux-aarch64 >=2.28"]
    system = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
        for name, version in (("__glibc", "2.34"), ("__linux", "5.10"), ("__unix", "0"))
    ]
    platforms = ["linux-aarch64", "noarch"]
    records = await rattler.solve([channel_url()], specs, platforms=platforms, virtual_packages=system)
    await rattler.install(records, prefix, platform=rattler.Subdir(platforms[0]), show_progress=False)


def _install_libraries(prefix, site):
    """At the versions that the tests run with."""
    pins = prefix / "constraints.txt"
    held = {each.name: each.version for each in reversed(list(importlib.metadata.distributions()))}
    pins.write_text("".join(f"{name}=={version}\n" for name, version in held.items()))
    run(
        *(sys.executable, "-m", "pip", "install", "--only-binary=:all:", "--no-compile", f"--target={site}"),
        *(f"--constraint={pins}", f"--python-version={PYTHON}", *(f"--platform={each}" for each in _PLATFORMS)),
        *tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"],
    )
    # uv starts Pythons itself, which under qemu it could not.
    shutil.rmtree(site / "bin")
    (prefix / "bin/uv").symlink_to(find_uv_bin())


def _qemu_in(folder):
    """Debian's package would register itself with the kernel, so it is only unpacked."""
    folder.mkdir()
    run("apt-get", "download", "qemu-user-static", cwd=folder)
    (package,) = folder.glob("*.deb")
    run("sh", "-c", 'dpkg-deb --fsys-tarfile "$0" | tar x ./usr/bin/qemu-aarch64-static', package, cwd=folder)
    package.unlink()
    return folder / "usr/bin/qemu-aarch64-static"


def aarch64_in(folder):
    """It is made once for all the processes that name the same folder, and takes about 1 GB."""
    arm, finished = Aarch64(folder / "prefix"), folder / "finished"
    with FileLock(f"{folder}.lock"):
        if not finished.exists():
            shutil.rmtree(folder, ignore_errors=True)
            # qemu looks for every path in this folder first, so it holds glibc alone.
            (root := folder / "root").mkdir(parents=True)
            for name in ("lib", "lib64"):
                (root / name).symlink_to(arm.prefix / "aarch64-conda-linux-gnu/sysroot/lib64")
            asyncio.run(_install_python(arm.prefix))
            _install_libraries(arm.prefix, site := arm.prefix / f"lib/python{_RELEASE}/site-packages")
            qemu = [str(_qemu_in(folder / "qemu")), "-L", str(root)]
            files = {"start_under_qemu.py": _START_UNDER_QEMU.format(qemu=qemu)}
            write_files(site, files | {"rayflake.pth": f"{ROOT}/python\nimport start_under_qemu\n"})
            command = shlex.join([*qemu, "-0", str(arm.python), f"{arm.prefix}/bin/python{_RELEASE}"])
            # With bytecode, a second start takes a third of the time.
            variables = f"unset PYTHONDONTWRITEBYTECODE PYTHONPATH; export PYTHONPYCACHEPREFIX={folder}/bytecode"
            arm.python.write_text(f'#!/bin/sh\n{variables}\nexec {command} "$@"\n')
            arm.python.chmod(0o755)
            finished.touch()
    return arm
