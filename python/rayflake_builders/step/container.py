"""Runs a command as root in an unpacked image, in namespaces of its own. It needs no privilege."""

import ctypes
import fcntl
import os
import socket
import struct
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from rayflake_builders.step.leaks import forms_of
from rayflake_core.errors import BuildError

# As in the kernel's headers. Python 3.11 has no names for them.
_USER, _MOUNTS, _PROCESSES, _HOST_NAME, _IPC, _NETWORK = (
    0x10000000,
    0x20000,
    0x20000000,
    0x4000000,
    0x8000000,
    0x40000000,
)
_BIND, _RECURSIVE, _PRIVATE = 0x1000, 0x4000, 0x40000
_REMOUNT, _LOCKED_AND_READ_ONLY = 0x20, 0xF
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1
_ON_PARENTS_DEATH, _KILL = 1, 9
_DEVICES = ("null", "zero", "full", "random", "urandom")
_DESCRIPTORS = {"fd": "", "stdin": "/0", "stdout": "/1", "stderr": "/2"}
_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int) -> None:
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _mount(source: str, target: Path | str, kind: bytes | None = None, flags: int = 0) -> int:
    return int(_libc.mount(source.encode(), os.fsencode(target), kind, ctypes.c_ulong(flags), None))


def _become_root(*, network: bool) -> None:
    uid, gid = os.getuid(), os.getgid()
    _check(_libc.unshare(_USER | _MOUNTS | _PROCESSES | _HOST_NAME | _IPC | (0 if network else _NETWORK)))
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"0 {uid} 1")
    Path("/proc/self/gid_map").write_text(f"0 {gid} 1")
    _check(_mount("none", "/", None, _RECURSIVE | _PRIVATE))
    socket.sethostname("localhost")
    if not network:
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))


def require_namespaces(step: str) -> None:
    """Before gigabytes are unpacked."""
    if not (child := os.fork()):
        try:
            _become_root(network=False)
            os._exit(0)
        finally:
            os._exit(1)
    if os.waitpid(child, 0)[1]:
        raise BuildError(
            f"the step `{step}` runs in a user namespace, and this machine refuses one. On Ubuntu 24.04, run "
            "`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`. In a container, give it privileges. Or have "
            "CI run `rayflake build --to docker://REGISTRY/NAME` once: a build that finds the layer there runs no step."
        )


def _enter(root: Path, *, network: bool) -> None:
    _libc.prctl(_ON_PARENTS_DEATH, _KILL)
    _become_root(network=network)
    # The child is the first process of the new namespace, so whatever the command leaves running ends with it.
    if child := os.fork():
        os.closerange(3, os.sysconf("SC_OPEN_MAX"))
        os._exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) % 256)
    _libc.prctl(_ON_PARENTS_DEATH, _KILL)
    # The kernel refuses a new /proc where a part of the old one is hidden.
    if _mount("proc", root / "proc", b"proc"):
        _check(_mount("/proc", root / "proc", None, _BIND | _RECURSIVE))
    # Under root, the kernel would let a step change the machine's own settings.
    _check(_mount(f"{root}/proc/sys", root / "proc/sys", None, _BIND | _RECURSIVE))
    _check(_mount("none", root / "proc/sys", None, _REMOUNT | _BIND | _LOCKED_AND_READ_ONLY))
    _check(_mount("none", root / "dev", b"tmpfs"))
    (root / "dev/shm").mkdir()
    for name in _DEVICES:
        (root / "dev" / name).touch()
        _check(_mount(f"/dev/{name}", root / "dev" / name, None, _BIND))
    for name, below in _DESCRIPTORS.items():
        (root / "dev" / name).symlink_to(f"/proc/self/fd{below}")
    os.chroot(root)
    os.chdir("/workspace")


def run_in(
    root: Path, script: str, variables: Mapping[str, str], secrets: Mapping[str, bytes], *, network: bool
) -> int:
    """Returns its status. Its output is shown as it comes, with each of the `secrets` replaced by its name."""
    with subprocess.Popen(
        ["/usr/bin/bash", "-e", "-o", "pipefail", "-c", script],
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        preexec_fn=lambda: _enter(root, network=network),
    ) as shell:
        assert shell.stdout
        for line in shell.stdout:
            for name, secret in secrets.items():
                for piece in [*forms_of(secret), *filter(None, secret.splitlines())]:
                    line = line.replace(piece, f"${name}".encode())
            sys.stderr.buffer.write(line)
            sys.stderr.buffer.flush()
    return shell.returncode
