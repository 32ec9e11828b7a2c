"""Where one side works: a registry and a wheel mirror on loopback, and daemons that end with the benchmark."""

import shutil
import subprocess
import sys

from support.process import run
from support.registry import free_port, registry_command
from support.waiting import wait_for


class Site:
    def __init__(self, folder, mirror, cleanup, *, own_network):
        folder.mkdir()
        self.folder, self._enter = folder, []
        if own_network:
            # The namespace lasts until this process's input closes.
            command = ["unshare", "--net", "sh", "-c", "ip link set lo up && echo started && exec cat"]
            holder = cleanup.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
            assert holder.stdout.readline(), "could not make a network namespace: this needs root"
            self._enter = ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]
        registry_port, mirror_port = free_port(), free_port()
        self.registry, self.index = f"127.0.0.1:{registry_port}", f"http://127.0.0.1:{mirror_port}/"
        self.spawn(cleanup, registry_command(folder, registry_port), until=["curl", "-f", f"{self.registry}/v2/"])
        serve = [sys.executable, "-m", "http.server", "--bind=127.0.0.1", f"--directory={mirror}", str(mirror_port)]
        self.spawn(cleanup, serve, until=["curl", "-f", self.index])

    def run(self, *command, **options):
        return run(*self._enter, *command, timeout=3600, **options)

    def spawn(self, cleanup, command, *, until):
        with (self.folder / "daemons.log").open("a") as log:
            daemon = cleanup.enter_context(subprocess.Popen([*self._enter, *command], stdout=log, stderr=log))
        cleanup.callback(daemon.terminate)
        wait_for(command[0], lambda: self.run(*until, check=False).returncode == 0, timeout=60)

    def blobs(self):
        return {file.parent: file.stat().st_size for file in self.folder.glob("storage/**/blobs/sha256/*/*/data")}

    def forget(self, blobs):
        """Frees the disk of layers that no later image has."""
        for blob in blobs:
            shutil.rmtree(blob)
