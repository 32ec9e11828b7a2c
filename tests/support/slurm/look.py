"""`look.py [SECONDS]`: prints what a job sees on each node, and leaves a process there that tries to stay."""

import json
import os
import socket
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy as On


@ray.remote(num_cpus=0)
def look():
    import trainer

    subprocess.Popen(["setsid", "--fork", "sh", "-c", "trap '' TERM; sleep 7777"])
    for folder in ("/workspace", "/tmp", os.environ["HOME"]):
        Path(folder, "written").touch(exist_ok=False)
    return {
        "host": socket.gethostname(),
        "uid": os.getuid(),
        "folder": str(Path.cwd()),
        "home": sorted(each.name for each in Path.home().iterdir()),
        "variables": dict(os.environ),
        "code": trainer.WORD,
        "version": version("trainer"),
        "script": subprocess.getoutput("say-word"),
        "data": [Path("/data/set.txt").read_text(), os.access("/data", os.W_OK)],
    }


ray.init(log_to_driver=False)
seen = ray.get([look.options(scheduling_strategy=On(node["NodeID"], False)).remote() for node in ray.nodes()])
print("seen:", json.dumps({"nodes": seen, "resources": ray.cluster_resources()}))
time.sleep(float(sys.argv[1]) if sys.argv[1:] else 0)
