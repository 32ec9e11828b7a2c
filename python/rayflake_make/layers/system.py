"""The files that make the packages an ordinary system. data/rootfs has those of every image, and of each platform."""

from pathlib import Path

from msgspec import Struct

from rayflake_core.layers.tar import Entry
from rayflake_make.contents import Contents
from rayflake_make.modules import own_files
from rayflake_make.recipe import PYTHON_ROOT, Recipe, Supplies
from rayflake_make.spill import Spill

ROOTFS = "rayflake_make/data/rootfs"

_FOLDERS = {
    0o755: [
        *("/dev", "/etc/ld.so.conf.d", "/etc/ssh/ssh_config.d", "/mnt", "/proc", "/run", "/sys"),
        *("/usr/local/bin", "/usr/local/lib", "/usr/local/sbin", "/var/empty", "/var/log"),
    ],
    0o700: ["/root", "/var/cache/ldconfig"],
    0o1777: ["/tmp", "/var/tmp"],
}
_LINKS = {
    **{f"/{name}": f"usr/{name}" for name in ("bin", "lib", "lib64", "sbin")},
    "/usr/bin/sh": "bash",
    "/usr/sbin/sshd": "../bin/sshd",
    "/var/run": "../run",
    "/etc/localtime": "/usr/share/zoneinfo/UTC",
    "/usr/lib/os-release": "../../etc/os-release",
    # Debian's, Alpine's and Red Hat's names. A bundle that is mounted at any of them lands on the one file.
    "/etc/ssl/certs/ca-certificates.crt": "/usr/ssl/cacert.pem",
    "/etc/ssl/cert.pem": "/usr/ssl/cacert.pem",
    "/etc/pki/tls/certs/ca-bundle.crt": "/usr/ssl/cacert.pem",
    # OpenSSH is built for /usr/etc, and everyone configures it in /etc/ssh.
    "/usr/etc/ssh_config": "/etc/ssh/ssh_config",
    "/usr/etc/sshd_config": "/etc/ssh/sshd_config",
    # The paths of AWS's Deep Learning Containers.
    "/opt/venv/bin": "/usr/bin",
    **{
        f"/opt/amazon/{part}/{name}": f"/usr/{name.removesuffix('64')}"
        for part in ("efa", "openmpi")
        for name in ("bin", "include", "lib", "lib64")
    },
}
# Off the loader's path. NVIDIA's container toolkit looks here, and adds it where the node's driver is older.
_COMPAT = {"/usr/local/cuda/compat": "../../cuda-compat"}


class System(Struct, frozen=True):
    platform: str
    # UID[:GID]
    user: str
    has_cuda_compat: bool
    # What the `files` setting has instead.
    replaced: tuple[str, ...] = ()

    @property
    def links(self) -> dict[str, str]:
        return _LINKS | (_COMPAT if self.has_cuda_compat else {})

    @property
    def files(self) -> dict[str, Path]:
        folders = (f"{ROOTFS}/{name}" for name in ("common", self.platform))
        return {file.removeprefix(folder): PYTHON_ROOT / file for folder in folders for file in own_files(folder)}

    def entries(self, spill: Spill) -> dict[str, Entry]:
        entries = {path: Entry(None, mode) for mode, paths in _FOLDERS.items() for path in paths}
        # Open to all, since a pod may run under any id.
        entries |= dict.fromkeys(("/home/ray", "/workspace"), Entry(None, 0o1777, self.user))
        entries |= {path: Entry(spill.link(target)) for path, target in self.links.items()}
        for path, file in self.files.items():
            # Modes come from the content, since a wheel or a zip file may lose them.
            entries[path] = Entry(content := file.read_bytes(), 0o755 if content.startswith(b"#!") else 0o644)
        return {path: entry for path, entry in entries.items() if path not in self.replaced}


class SystemLayer(Recipe, frozen=True, kw_only=True):
    """Only below steps, which need these files and may change them. Otherwise the top layer has them."""

    system: System

    @property
    def data(self) -> list[str]:
        return [*super().data, ROOTFS]

    def make(self, supplies: Supplies, out: Path) -> None:
        Contents().add(self.system.entries(Spill(supplies.scratch)), "rayflake").write(self, out)
