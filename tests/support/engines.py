"""Someone who types `rayflake run`: with podman as root, with rootless podman, or with a Docker of their own."""

import os
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from rayflake.run.loaded_images import repository_of
from support.isolation import Isolation
from support.nix import ROOT
from support.process import run
from support.projects import rayflake, write_files

UID, GID = 4242, 4343
_AS_VISITOR = ("setpriv", f"--reuid={UID}", f"--regid={GID}", "--groups=4444")


@dataclass(frozen=True)
class Caller:
    engine: str
    project: Path
    # What each of their command lines starts with.
    prefix: tuple

    def command(self, *arguments):
        start = [sys.executable, "-m", "rayflake", "run", f"--engine={self.engine}", f"--project={self.project}"]
        return [str(word) for word in (*self.prefix, *start, *arguments)]

    def run(self, *arguments, cwd="/", **options):
        return run(*self.command(*arguments), cwd=cwd, **options)

    def ask(self, *arguments):
        return run(*self.prefix, self.engine, *arguments, cwd="/").stdout.split()

    def images(self):
        names = self.ask("images", "--format={{.Repository}}:{{.Tag}}")
        return [name for name in names if name.startswith(repository_of(self.project))]

    def containers(self):
        images = self.ask("ps", "--all", "--format={{.Image}}")
        return [name for name in images if name.startswith(repository_of(self.project))]


def give_away(folder):
    run("chown", "-R", f"{UID}:{GID}", folder)


def _unpack(folder, *packages):
    folder.mkdir()
    run("apt-get", "-oAPT::Sandbox::User=root", "download", *packages, cwd=folder)
    for package in folder.glob("*.deb"):
        run("dpkg-deb", "--extract", package, folder)
    return folder


@contextmanager
def _namespaces(kinds, script, *arguments):
    """Yields the prefix that enters them. They end when the holder's input closes."""
    command = ["unshare", *(f"--{kind}" for kind in kinds), "sh", "-ec", f"{script}\necho; exec cat", "-", *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        yield ("nsenter", f"--target={holder.pid}", *(f"--{kind}" for kind in kinds))


def _variables(folder, *more):
    return ("env", f"PYTHONPATH={ROOT}/python", f"XDG_STATE_HOME={folder}/state", *more)


@contextmanager
def podman_as_root(folder, project):
    """As under sudo, in another user's project. podman's bridge is made in a network that has no way out."""
    give_away(project)
    # crun refuses a machine with both cgroup versions.
    (folder / "containers.conf").write_text('[engine]\nruntime = "runc"\n')
    with _namespaces(["net"], "ip link set lo up") as enter:
        caller = Caller("podman", project, (*enter, *_variables(folder, f"CONTAINERS_CONF={folder}/containers.conf")))
        try:
            yield caller
        finally:
            for name in caller.images():
                caller.ask("rmi", "--force", name)


# The account, and Debian's uidmap as it would be installed, exist in this mount namespace alone.
_ROOTLESS = f"""
mkdir "$1/private"; mount -t tmpfs -o mode=755 tmpfs "$1/private"
for path in etc usr; do
  mkdir "$1/private/$path" "$1/private/$path.work"
  [ $path = etc ] || cp -a "$1/uidmap/usr/." "$1/private/usr"
  mount -t overlay overlay -o "lowerdir=/$path,upperdir=$1/private/$path,workdir=$1/private/$path.work" /$path
done
echo "visitor:x:{UID}:{GID}::$1/home:/bin/sh" >>/etc/passwd
echo visitor:200000:65536 | tee /etc/subuid >/etc/subgid
"""


@contextmanager
def rootless_podman(folder, project):
    # Only root can write this machine's Nix store, so the user gets a cache with what that takes.
    rayflake("build", project, env=os.environ | {"XDG_CACHE_HOME": f"{folder}/home/.cache"}, timeout=1800)
    _unpack(folder / "uidmap", "uidmap", "libsubid4")
    write_files(folder, {"home/.config/containers/storage.conf": '[storage]\ndriver = "overlay"\n'})
    for name in ("home", "runtime", "state"):
        (folder / name).mkdir(exist_ok=True)
        give_away(folder / name)
    give_away(project)
    variables = _variables(folder, f"HOME={folder}/home", f"XDG_RUNTIME_DIR={folder}/runtime", "USER=visitor")
    with _namespaces(["net", "mount"], _ROOTLESS, folder) as enter:
        # Entering a mount namespace loses the current folder.
        caller = Caller("podman", project, (*enter, "--wd=.", *_AS_VISITOR, *variables))
        try:
            yield caller
        finally:
            # Ends the process that keeps the user namespace.
            caller.ask("system", "migrate")


@contextmanager
def own_docker(folder, project):
    """Debian's engine and client, with no bridge and no iptables. The caller is in the socket's group."""
    programs, socket = _unpack(folder / "docker", "docker.io") / "usr", folder / "docker.sock"
    path = f"PATH={programs}/bin:{programs}/sbin:{os.environ['PATH']}"
    variables = _variables(folder, path, f"DOCKER_HOST=unix://{socket}", f"HOME={folder}")
    (folder / "daemon.json").write_text(f'{{"deprecated-key-path": "{folder}/key.json"}}')
    machine = Isolation(folder / "machine")
    try:
        machine.start()
        machine.spawn(
            "dockerd",
            *("env", path, "dockerd", f"--host=unix://{socket}", f"--data-root={folder}/data", f"--group={GID}"),
            *(f"--config-file={folder}/daemon.json", "--bridge=none", "--iptables=false", "--ip-forward=false"),
        )
        machine.wait_for_success(*variables, "docker", "info")
        # Only root can write this machine's Nix store.
        Caller("docker", project, variables).run("--no-network", "true")
        give_away(project)
        give_away(folder / ".cache")
        yield Caller("docker", project, (*_AS_VISITOR, *variables))
    finally:
        machine.stop()
