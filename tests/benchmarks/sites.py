"""Where one side works: a network namespace with no route out, and in it a registry and a mirror on loopback."""

import json
import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from support.process import run
from support.registry import registry_command
from support.waiting import wait_for

_REGISTRY_PORT, _MIRROR_PORT = 5000, 8000
_ANSWER_TO_GET = re.compile(r'"GET \S+ HTTP/[\d.]+" \d+ (\d+)')


class Site:
    registry = f"127.0.0.1:{_REGISTRY_PORT}"
    mirror = f"http://127.0.0.1:{_MIRROR_PORT}"
    index = f"{mirror}/simple/"
    image = f"{registry}/image"

    def __init__(self, folder, mirror_folder, cleanup):
        folder.mkdir()
        self.folder, self._storage = folder, folder / "storage/docker/registry/v2"
        # The namespace lasts until this process's input closes.
        command = ["unshare", "--net", "sh", "-c", "ip link set lo up && echo started && exec cat"]
        holder = cleanup.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        assert holder.stdout.readline(), "could not make a network namespace: this needs root"
        self._enter = ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]
        ask = ["curl", "--fail", "--noproxy", "*"]
        self.spawn(cleanup, "registry", registry_command(folder, _REGISTRY_PORT), until=[*ask, f"{self.registry}/v2/"])
        serve = [sys.executable, "-I", Path(__file__).with_name("mirror_server.py"), mirror_folder, str(_MIRROR_PORT)]
        self.spawn(cleanup, "mirror", serve, until=[*ask, self.mirror])

    def run(self, *command, **options):
        return run(*self._enter, *command, timeout=3600, **options)

    def spawn(self, cleanup, name, command, *, until):
        with (self.folder / f"{name}.log").open("a") as log:
            daemon = cleanup.enter_context(subprocess.Popen([*self._enter, *command], stdout=log, stderr=log))
        cleanup.callback(daemon.terminate)
        wait_for(name, lambda: self.run(*until, check=False).returncode == 0, timeout=60, pause=0.01)
        return daemon

    def bytes_served(self):
        """All that a builder can download comes from these two."""
        logs = ((self.folder / f"{name}.log").read_text(errors="replace") for name in ("registry", "mirror"))
        return sum(int(size) for log in logs for size in _ANSWER_TO_GET.findall(log))

    def blobs(self):
        """Sizes by digest."""
        files = self._storage.glob("blobs/sha256/*/*/data")
        return {f"sha256:{file.parent.name}": file.stat().st_size for file in files}

    def bytes_stored(self):
        """The registry's own disk, with the uploads that are under way."""
        total = 0
        for top in (self._storage / "blobs", self._storage / "repositories/image/_uploads"):
            for folder, _, names in os.walk(top):
                with suppress(FileNotFoundError):
                    total += Path(folder, "data").stat().st_size if "data" in names else 0
        return total

    def layers_of(self, tag):
        """Their digests."""
        link = self._storage / f"repositories/image/_manifests/tags/{tag}/current/link"
        digest = link.read_text().removeprefix("sha256:")
        manifest = json.loads((self._storage / "blobs/sha256" / digest[:2] / digest / "data").read_bytes())
        return {layer["digest"] for layer in manifest["layers"]}
