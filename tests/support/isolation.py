"""A machine of its own for kubelet or containerd: private network, mounts, processes and cgroups, with no route out."""

import os
import secrets
import shlex
import subprocess
from pathlib import Path

from support.process import run
from support.waiting import wait_for

CGROUPS = Path("/sys/fs/cgroup")
# Kubelet sets these for the whole kernel unless it finds them set. It is shown files that hold what it wants.
KUBELET_SYSCTLS = {"vm/overcommit_memory": 1, "kernel/panic": 10, "kernel/panic_on_oops": 1}


class Isolation:
    def __init__(self, folder):
        self.folder = folder
        self.logs = folder / "logs"
        self.environment = {
            "PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin",
            "HOME": str(folder),
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self._cgroups = {}
        self._unshare = None
        self._init = None
        self._daemons = {}

    def start(self):
        self.logs.mkdir(parents=True)
        self._make_cgroups()
        # The first process of a PID namespace takes all others with it. This one ends when its input closes,
        # so nothing outlives even a killed test run.
        self._unshare = subprocess.Popen(
            [
                *("unshare", "--net", "--mount", "--pid", "--uts", "--ipc", "--cgroup", "--fork", "--mount-proc"),
                *("catatonit", "--", "bash", "-c", "echo started; exec cat"),
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=self.environment,
            preexec_fn=self._join_cgroups,
        )
        assert self._unshare.stdout.readline(), "could not make namespaces: this needs root, and catatonit"
        self._init = Path(f"/proc/{self._unshare.pid}/task/{self._unshare.pid}/children").read_text().strip()
        self.run("ip", "link", "set", "lo", "up")
        self._make_mounts()

    def stop(self):
        if self._unshare:
            self._unshare.communicate()
        for daemon in self._daemons.values():
            daemon.wait()
        for top in self._cgroups.values():
            for cgroup, _, _ in os.walk(top, topdown=False):
                Path(cgroup).rmdir()

    def run(self, *command, **options):
        return run(*self._enter(), *command, env=self.environment, preexec_fn=self._join_cgroups, **options)

    def spawn(self, name, *command, environment=None):
        """Start a daemon that lives as long as the namespaces."""
        with (self.logs / f"{name}.log").open("w") as log:
            self._daemons[name] = subprocess.Popen(
                [*self._enter(), *map(str, command)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=self.environment | (environment or {}),
                preexec_fn=self._join_cgroups,
            )

    def wait_for(self, what, condition, **options):
        """Like `wait_for`, but fails at once if a daemon has died."""

        def check():
            for name, daemon in self._daemons.items():
                assert daemon.poll() is None, f"{name} died:\n{(self.logs / f'{name}.log').read_text()[-3000:]}"
            return condition()

        return wait_for(what, check, **options)

    def wait_for_success(self, *command):
        self.wait_for(shlex.join(map(str, command)), lambda: self.run(*command, check=False).returncode == 0)

    def overlay_file(self, path, text):
        """Show `text` at `path`, inside only."""
        source = self.folder / "overlays" / path.lstrip("/")
        source.parent.mkdir(parents=True, exist_ok=True)
        source.write_text(text)
        self.run("mount", "--bind", source, path)

    def _enter(self):
        return ["nsenter", "--all", f"--target={self._init}"]

    def _make_cgroups(self):
        """A child of each of our own cgroups, so that the limits on this process hold for the cluster too."""
        name = f"rayflake-{secrets.token_hex(4)}"
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers:
                cgroup = CGROUPS / controllers.removeprefix("name=") / path.lstrip("/") / name
                cgroup.mkdir()
                self._cgroups[controllers] = cgroup
        assert self._cgroups, "the Kubernetes fixture needs cgroup v1, and this host has only v2"
        for setting in ("cpuset.cpus", "cpuset.mems"):
            cpuset = self._cgroups["cpuset"]
            (cpuset / setting).write_text((cpuset.parent / setting).read_text())

    def _join_cgroups(self):
        for cgroup in self._cgroups.values():
            (cgroup / "cgroup.procs").write_text("0")

    def _make_mounts(self):
        self.run("mount", "-t", "tmpfs", "tmpfs", "/run")
        for path in ("/var/lib", "/var/log"):
            private = self.folder / path.lstrip("/")
            private.mkdir(parents=True)
            self.run("mount", "--bind", private, path)

        self.run("mount", "-t", "sysfs", "sysfs", "/sys")
        self.run("mount", "-t", "tmpfs", "tmpfs", CGROUPS)
        for controllers in self._cgroups:
            options = f"none,{controllers}" if controllers.startswith("name=") else controllers
            self.run(
                "mount", "--mkdir", "-t", "cgroup", "-o", options, "cgroup", CGROUPS / controllers.removeprefix("name=")
            )

        # Of the sysctls, only the network's belong to the namespace. The others become read-only.
        for path in ("/proc/sys", "/proc/sys/net"):
            self.run("mount", "--bind", path, path)
        self.run("mount", "-o", "remount,bind,ro", "/proc/sys")
        for name, value in KUBELET_SYSCTLS.items():
            self.overlay_file(f"/proc/sys/{name}", f"{value}\n")
        self.run("mount", "--make-rshared", "/")
