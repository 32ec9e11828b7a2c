"""A Ray cluster of a project's image, as on plain machines: containers beside a registry, with no route out."""

import os
import secrets
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from support import offline
from support.containers import Container, running
from support.podman import podman
from support.projects import rayflake

# They share one network, so each has a loopback address and ports of its own.
HEAD = "127.0.0.10"
DASHBOARD = f"http://{HEAD}:8265"
REPOSITORY = f"{offline.REGISTRY}/trainer"


@dataclass
class WarmCluster:
    project: object
    network: tuple
    variables: dict
    nodes: list[Container] = field(default_factory=list)

    @property
    def head(self):
        return self.nodes[0]

    def rayflake(self, *arguments, variables=None, **options):
        environment = os.environ | self.variables | (variables or {})
        options = {"cwd": self.project, "env": environment, "timeout": 1800} | options
        return offline.rayflake(*arguments, network=self.network, **options)

    def submit(self, *arguments, **options):
        return self.rayflake("submit", f"--address={DASHBOARD}", *arguments, **options)

    def lock(self):
        """The downloads need a route out."""
        rayflake("lock", self.project)
        rayflake("fetch", self.project, timeout=3600)

    @contextmanager
    def pulled(self, reference):
        name = f"localhost/rayflake-warm:{secrets.token_hex(4)}"
        copy = "skopeo", "--insecure-policy", "copy", "--src-tls-verify=false"
        offline.run(*copy, f"docker://{reference}", f"containers-storage:{name}", network=self.network)
        try:
            yield name
        finally:
            podman("rmi", name, check=False)


def _ray_start(number):
    role = ["--head", f"--dashboard-host={HEAD}", "--num-cpus=0"] if number == 0 else [f"--address={HEAD}:6379"]
    ports = f"--min-worker-port={11000 + 1000 * number}", f"--max-worker-port={11999 + 1000 * number}"
    own = f"--node-ip-address=127.0.0.{10 + number}", f"--dashboard-agent-listen-port={10500 + number}"
    return "ray", "start", "--block", "--object-store-memory=100000000", *role, *ports, *own


@contextmanager
def warm_cluster(folder, project, workers, head_options=(), node_options=()):
    token = secrets.token_hex()
    with ExitStack() as stack:
        network = stack.enter_context(offline.network_with_registry(folder))
        cluster = WarmCluster(project, network, {"RAY_AUTH_TOKEN": token, "XDG_STATE_HOME": str(folder)})
        cluster.lock()
        reference = cluster.rayflake("build", f"--to=docker://{REPOSITORY}").stdout.strip()
        image = stack.enter_context(cluster.pulled(reference))
        common = "--shm-size=1g", "--env=RAY_AUTH_MODE=token", f"--env=RAY_AUTH_TOKEN={token}"
        shared = f"ns:{network[1].partition('=')[2]}"
        for number in range(workers + 1):
            options = *common, "--env=RAY_worker_niceness=0", *node_options, *(() if number else head_options)
            node = stack.enter_context(running(image, *_ray_start(number), options=options, network=shared))
            cluster.nodes.append(node)
            cluster.head.eventually(f'[ "$(ray status --address={HEAD}:6379 2>&1 | grep -c " node_")" -gt {number} ]')
        yield cluster
