"""Joining a running Ray cluster, for the doctor and the benchmark."""

import json
import logging
import os
import socket
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from rayflake_core.errors import UserError

_CONNECT_SECONDS = 5


@dataclass(frozen=True)
class RayNode:
    id: str
    # The host name, made unique.
    name: str
    address: str
    cpus: int
    gpus: int
    is_head: bool

    def placement(self) -> dict[str, Any]:
        """The options that put a task or an actor on this node."""
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        return {"scheduling_strategy": NodeAffinitySchedulingStrategy(self.id, soft=False)}


@contextmanager
def connected(address: str, namespace: str | None = None) -> Iterator[list[RayNode]]:
    """Yields the live nodes."""
    if address == "auto":
        address = _local_cluster()
    # Ray itself tries a dead cluster for many minutes.
    _require_listener(address)
    import ray

    # Ray prints its notices to standard output, where they would spoil the JSON.
    with redirect_stdout(sys.stderr):
        try:
            quietly = {"log_to_driver": False, "logging_level": logging.ERROR}
            ray.init(address, namespace=namespace, runtime_env=_with_this_package(), **quietly)
        except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            raise UserError(
                f"can't join the Ray cluster at {address}: {error}\n"
                "Run this on one of its nodes, with the cluster's RAY_AUTH_TOKEN."
            ) from None
        try:
            yield live_nodes(ray.nodes())
        finally:
            ray.shutdown()


def _with_this_package() -> dict[str, Any]:
    """The nodes run this very code, whichever release their image has. Probes import it, so a pickle would not do."""
    job = json.loads(os.environ.get("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}"))
    # Ray refuses a field that the surrounding job has set too.
    if "py_modules" in (job.get("runtime_env") or {}):
        return {}
    return {"py_modules": [str(Path(__file__).parents[2] / name) for name in ("rayflake_node", "rayflake_core")]}


def _local_cluster() -> str:
    """What auto means to Ray: RAY_ADDRESS, or else the cluster that this machine last started or joined."""
    from ray._private.services import get_ray_address_from_environment

    try:
        return str(get_ray_address_from_environment("auto", None))
    except ConnectionError:
        raise UserError("no Ray cluster runs here. Start one with `ray start --head`, or give --address.") from None


def has_local_cluster() -> bool:
    try:
        _require_listener(_local_cluster())
    except (UserError, ModuleNotFoundError):
        return False
    return True


def _require_listener(address: str) -> None:
    advice = "Use auto on a node of the cluster, or the head's HOST:6379 or ray://HOST:10001."
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host, port = None, None
    if not (host and port and parts.scheme in ("", "ray")):
        raise UserError(f"{address!r} is not the address of a Ray cluster. {advice}")
    try:
        socket.create_connection((host, port), _CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise UserError(f"nothing answers at {address}: {error}. {advice}") from None


def live_nodes(table: list[dict[str, Any]]) -> list[RayNode]:
    """From the result of `ray.nodes()`."""
    alive = [row for row in table if row["Alive"]]
    hosts = Counter(row["NodeManagerHostname"] for row in alive)
    nodes = []
    for row in alive:
        host, resources = row["NodeManagerHostname"], row["Resources"]
        nodes.append(
            RayNode(
                id=row["NodeID"],
                name=host if hosts[host] == 1 else f"{host}/{row['NodeID'][:8]}",
                address=row["NodeManagerAddress"],
                cpus=int(resources.get("CPU", 0)),
                gpus=int(resources.get("GPU", 0)),
                is_head="node:__internal_head__" in resources,
            )
        )
    return sorted(nodes, key=lambda node: (not node.is_head, node.name))


def last_line(error: BaseException) -> str:
    """Ray puts a remote traceback into an error's text."""
    cause = getattr(error, "cause", None) or error
    return (str(cause).strip() or type(cause).__name__).splitlines()[-1]
