"""Debian's Slurm, with no accounting database: a login node and two others, in namespaces with no route out.

They share /home and /srv. Each has its own name, address, processes and /tmp.
"""

import json
import os
import shlex
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

from rayflake.image.downloads import Downloads
from rayflake.image.host_programs import sqfstar
from rayflake.image.local_cache import local_cache
from support.apptainer import pinned_apptainer
from support.isolation import Isolation
from support.nix import ROOT, copy_of
from support.process import run
from support.projects import rayflake

HERE = Path(__file__).parent
USER, UID = "trainee", 4242
ADDRESSES = {"login": "10.76.0.10", "node1": "10.76.0.1", "node2": "10.76.0.2"}
NODES = ("node1", "node2")


class SlurmCluster(Isolation):
    def __init__(self, folder):
        super().__init__(folder)
        # As the host sees them.
        self.home, self.srv = folder / "home" / USER, folder / "srv"
        self.environment["SLURM_CONF"] = "/srv/slurm/slurm.conf"

    def start(self):
        super().start()
        self._write_files()
        self.run("hostname", "login")
        self.run("ip", "link", "add", "switch", "up", "type", "bridge")
        self.run("ip", "address", "add", f"{ADDRESSES['login']}/24", "dev", "switch")
        self.run("mkdir", "-p", "/run/munge", *(f"/var/lib/slurm/{name}" for name in NODES))
        self.run("mungekey", "--create", "--keyfile=/run/munge.key")
        self.spawn("munged", "munged", "--foreground", "--force", "--key-file=/run/munge.key", "--seed-file=/run/seed")
        self.wait_for_success("munge", "--no-input")
        self.spawn("slurmctld", "slurmctld", "-D")
        for name in NODES:
            self._start_node(name)
        states = "sinfo", "--Node", "--noheader", "--format=%t"
        self.wait_for("both nodes", lambda: self.run(*states, check=False).stdout.split() == ["idle", "idle"])

    def _write_files(self):
        for folder in (self.home, self.srv / "bin", self.srv / "slurm", self.srv / "data", self.srv / "rayflake"):
            folder.mkdir(parents=True)
        (self.srv / "rayflake").chmod(0o1777)
        shutil.copyfile(HERE / "slurm.conf", self.srv / "slurm/slurm.conf")
        # Stand-ins for GPUs.
        (self.srv / "slurm/gres.conf").write_text("Name=gpu Count=2 File=/dev/tty[0-1]\n")
        # The checkout may be where only root can read it.
        copy_of(ROOT, self.srv / "source")
        program = f'#!/bin/sh\nPYTHONPATH=/srv/source/python exec {sys.executable} -m rayflake "$@"\n'
        for name, text in {"rayflake": program, "enroot": (HERE.parent / "stand_ins/enroot.sh").read_text()}.items():
            (self.srv / "bin" / name).write_text(text)
            (self.srv / "bin" / name).chmod(0o755)
        self.overlay_file("/etc/hosts", "127.0.0.1 localhost\n" + "".join(f"{a} {n}\n" for n, a in ADDRESSES.items()))
        self.overlay_file("/etc/resolv.conf", "")
        self.overlay_file(
            "/etc/passwd", f"{Path('/etc/passwd').read_text()}{USER}:x:{UID}:{UID}::/home/{USER}:/bin/bash\n"
        )
        self.overlay_file("/etc/group", f"{Path('/etc/group').read_text()}{USER}:x:{UID}:\n")
        # /home last, since the folder may be in it.
        self.run("mount", "--bind", self.srv, "/srv")
        self.run("mount", "--bind", self.home.parent, "/home")

    def _start_node(self, name):
        self.run("ip", "netns", "add", name)
        self.run("ip", "link", "add", name, "up", "master", "switch", "type", "veth", "peer", "eth0", "netns", name)
        self.run("ip", "-n", name, "address", "add", f"{ADDRESSES[name]}/24", "dev", "eth0")
        for link in ("lo", "eth0"):
            self.run("ip", "-n", name, "link", "set", link, "up")
        self.temporary(name).mkdir()
        self.temporary(name).chmod(0o1777)
        script = f"hostname {name} && mount --bind /srv/tmp-{name} /tmp && exec slurmd -D -N {name}"
        alone = "unshare", "--uts", "--ipc", "--pid", "--fork", "--mount-proc", "catatonit", "--"
        self.spawn(name, "nsenter", f"--net=/run/netns/{name}", *alone, "sh", "-c", script)

    def temporary(self, node):
        return self.srv / f"tmp-{node}"

    def add_project(self, project):
        """The user gets a copy, and the layers that a first build would have downloaded and made."""
        rayflake("build", project, timeout=3600)
        cache = self.home / ".cache/rayflake/builds/items"
        cache.mkdir(parents=True)
        items = [local_cache().folder / "items" / name for name in _items_of(project)]
        run("cp", "-a", *items, sqfstar(Downloads(None, "")).parents[2], cache)
        run("cp", "-a", project, self.home / "project")
        run("chown", "-R", f"{UID}:{UID}", self.home)
        return self.home / "project"

    def shell(self, script, *, as_root=False, **options):
        """What the user types in the project, on the login node."""
        tools = f"{pinned_apptainer().parent}:{Path(sys.executable).parent}"
        variables = f"HOME=/home/{USER}", f"PATH=/srv/bin:/usr/bin:{tools}", "SLURM_CONF=/srv/slurm/slurm.conf"
        user = () if as_root else ("setpriv", f"--reuid={UID}", f"--regid={UID}", "--clear-groups")
        command = "env", "-i", f"--chdir=/home/{USER}/project", *variables, "bash", "-ec", script
        return self.run(*user, *command, **options)

    def rayflake(self, *arguments, **options):
        return self.shell(shlex.join(["rayflake", *arguments]), **options)

    def status(self, name):
        return json.loads(self.rayflake("status", name, "--json").stdout)

    def wait_for_line(self, name, text, count=1):
        def has_it():
            log = self.rayflake("logs", name).stdout
            assert log.count(text) >= count or self.run("squeue", "--noheader", f"--name={name}").stdout, log
            return log.count(text) >= count and (log or "\n")

        return self.wait_for(f"{text!r} in the log of {name}", has_it, pause=3, timeout=600)

    def processes(self):
        """The user's command lines, on all nodes."""
        return self.run("ps", "-ww", "--no-headers", f"--user={UID}", "--format=args", check=False).stdout

    def leftovers(self):
        self.wait_for("an empty queue", lambda: not self.run("squeue", "--noheader").stdout)
        return self.processes().splitlines() + [each for node in NODES for each in os.listdir(self.temporary(node))]  # noqa: PTH208


def _items_of(project):
    return json.loads((project / ".rayflake/eks/base.json").read_text())["items"]


@contextmanager
def slurm_cluster(folder):
    cluster = SlurmCluster(folder)
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.stop()
        # All but the logs.
        for large in (cluster.home / ".cache", *cluster.srv.glob("tmp-*"), *cluster.srv.glob("rayflake/*/bases")):
            shutil.rmtree(large, ignore_errors=True)
