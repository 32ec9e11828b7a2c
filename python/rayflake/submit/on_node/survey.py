"""Prints the makeup of each node's image, each distinct one once."""

import json
import socket
from pathlib import Path

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy


def read_makeup() -> tuple[str, str]:
    file = Path("/usr/share/rayflake/makeup.json")
    return socket.gethostname(), file.read_text() if file.exists() else ""


def main() -> None:
    ray.init(log_to_driver=False)
    task = ray.remote(num_cpus=0)(read_makeup)
    nodes = [node["NodeID"] for node in ray.nodes() if node["Alive"]]
    places = (NodeAffinitySchedulingStrategy(node, soft=False) for node in nodes)
    answers = ray.get([task.options(scheduling_strategy=place).remote() for place in places], timeout=120)
    print("makeups:", json.dumps({"nodes": nodes, "makeups": {makeup: host for host, makeup in answers}}))


if __name__ == "__main__":
    main()
