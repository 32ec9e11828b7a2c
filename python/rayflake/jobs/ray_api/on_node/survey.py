"""Prints what each node's image holds, each distinct image once. It also gets each node ready for jobs."""

import json
import socket
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy


def read_contents(jobs: str) -> tuple[str, str]:
    if find_spec("rayflake_job"):
        import_module("rayflake_job.start").library_in(Path(jobs))
    file = Path("/usr/share/rayflake/makeup.json")
    return socket.gethostname(), file.read_text() if file.exists() else ""


def main() -> None:
    jobs = ray.init(log_to_driver=False).address_info["session_dir"] + "/rayflake"
    task = ray.remote(num_cpus=0)(read_contents)
    nodes = [node["NodeID"] for node in ray.nodes() if node["Alive"]]
    places = (NodeAffinitySchedulingStrategy(node, soft=False) for node in nodes)
    answers = ray.get([task.options(scheduling_strategy=place).remote(jobs) for place in places], timeout=120)
    images = {contents: host for host, contents in answers}
    print("images:", json.dumps({"nodes": nodes, "images": images, "jobs_folder": jobs}))


if __name__ == "__main__":
    main()
