"""The node, and the registry that it pulls from. Neither has a route out."""

import json
import re
import shutil
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from support.isolation import Isolation
from support.nix import ROOT

HERE = Path(__file__).parent
_PORT, _REGISTRY_ADDRESS = 5000, "192.0.2.1"
_IN_REGISTRY = ("ip", "netns", "exec", "registry")
_ROUND_TRIP_SECONDS = 0.002
# To the node's programs the registry is on loopback, where they take plain HTTP.
REGISTRY = f"127.0.0.1:{_PORT}"


@dataclass(frozen=True)
class Start:
    """Seconds since the pull began, and the steps a second after the first."""

    pulled: float
    ray_ready: float
    first_step: float
    rate: float


class Node(Isolation):
    def connect(self, storage, *, shaped):
        """`storage` is the folder of a registry that was pushed to. With `shaped`, the link has 1 Gbit/s and 2 ms."""
        self.run("ip", "netns", "add", "registry")
        self.run("ip", "link", "add", "uplink", "type", "veth", "peer", "downlink", "netns", "registry")
        for where, device, address in (((), "uplink", "192.0.2.2"), (_IN_REGISTRY, "downlink", _REGISTRY_ADDRESS)):
            self.run(*where, "ip", "address", "add", f"{address}/24", "dev", device)
            self.run(*where, "ip", "link", "set", device, "up")
        if shaped:
            limit = ("tbf", "rate", "1gbit", "burst", "1mb", "latency", "50ms")
            self.run(*_IN_REGISTRY, "tc", "qdisc", "add", "dev", "downlink", "root", *limit)
        config = {"version": "0.1", "storage": {"filesystem": {"rootdirectory": str(storage)}}}
        (self.folder / "registry.yml").write_text(json.dumps(config | {"http": {"addr": f":{_PORT}"}}))
        self.spawn("registry", *_IN_REGISTRY, "docker-registry", "serve", self.folder / "registry.yml")
        delay = _ROUND_TRIP_SECONDS if shaped else 0
        self.spawn("relay", sys.executable, "-I", HERE / "relay.py", _PORT, _REGISTRY_ADDRESS, delay)
        self.wait_for_success("curl", "--fail", f"{REGISTRY}/v2/")

    def start_runtime(self, programs, snapshotter_settings):
        self.environment["CONTAINERD_SUPPRESS_DEPRECATION_WARNINGS"] = "true"
        self.environment["PATH"] = f"{programs}:{self.environment['PATH']}"
        (self.folder / "snapshotter.toml").write_text((HERE / "snapshotter.toml").read_text() + snapshotter_settings)
        self.spawn("containerd", "containerd", f"--config={HERE / 'containerd.toml'}")
        self.spawn("snapshotter", "soci-snapshotter-grpc", f"--config={self.folder / 'snapshotter.toml'}")
        self.wait_for_success("ctr", "snapshots", "--snapshotter=soci", "ls")

    @contextmanager
    def without_registry(self):
        """Each connection is refused."""
        self.run(*_IN_REGISTRY, "ip", "address", "flush", "dev", "downlink")
        self.run("ip", "route", "add", "unreachable", _REGISTRY_ADDRESS)
        self.run("ss", "--kill", "dst", _REGISTRY_ADDRESS, check=False)
        yield
        self.run(*_IN_REGISTRY, "ip", "address", "add", f"{_REGISTRY_ADDRESS}/24", "dev", "downlink")
        self.run("ip", "route", "delete", "unreachable", _REGISTRY_ADDRESS)

    def bytes_received(self):
        return json.loads(self.run("ip", "-j", "-s", "link", "show", "uplink").stdout)[0]["stats64"]["rx"]["bytes"]

    def lazy_layers(self):
        return self.run("cat", "/proc/mounts").stdout.count(" fuse.")

    def pull(self, image, snapshotter):
        self.run("ctr", "images", "pull", "--plain-http", f"--snapshotter={snapshotter}", f"{REGISTRY}/{image}")

    def _container(self, image, snapshotter, *options):
        """It gets no network but its own loopback."""
        mounts = [
            f"--mount=type=bind,src={HERE},dst=/workload,options=rbind:ro",
            "--mount=type=tmpfs,src=shm,dst=/dev/shm,options=size=1g:mode=1777",
        ]
        return ["ctr", "run", *options, f"--snapshotter={snapshotter}", *mounts, f"{REGISTRY}/{image}", "workload"]

    def bash(self, image, snapshotter, script, *options):
        return self.run(*self._container(image, snapshotter, "--rm", *options), "bash", "-ec", script).stdout

    def record_start_profile(self, image):
        """Through the snapshotter, since the kernel reads less far ahead there than on a disk."""
        self.pull(image, "soci")
        builders = f"--mount=type=bind,src={ROOT}/python/rayflake_make,dst=/ours/rayflake_make,options=rbind:ro"
        return self.bash(image, "soci", "PYTHONPATH=/ours python -P /workload/recording.py", "--user=0", builders)

    def keep_running(self, image, snapshotter):
        """Returns the start of a command that runs in the container."""
        self.run(*self._container(image, snapshotter, "--detach", "--null-io"), "sleep", "infinity")
        return ["ctr", "tasks", "exec", "--exec-id=command", "workload"]

    def pull_and_train(self, image, snapshotter):
        begun = time.time()
        self.pull(image, snapshotter)
        pulled = time.time()
        output = self.bash(image, snapshotter, "/workload/start-ray.sh; python /workload/train.py")
        found = re.search(r"ready at ([\d.]+).*first step at ([\d.]+), then ([\d.]+)", output, re.DOTALL)
        ready, first_step, rate = map(float, found.groups())
        return Start(pulled - begun, ready - begun, first_step - begun, rate)


@contextmanager
def empty_node(folder, programs, storage, *, shaped=False, snapshotter_settings=""):
    """After a failure the folder stays, with the daemons' logs."""
    node = Node(folder)
    try:
        node.start()
        node.connect(storage, shaped=shaped)
        node.start_runtime(programs, snapshotter_settings)
        yield node
    finally:
        node.stop()
    shutil.rmtree(folder)
