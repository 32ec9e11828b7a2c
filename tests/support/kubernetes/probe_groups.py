"""A job that reports what a task finds in each group of workers."""

import json
import os
import socket
from pathlib import Path

import ray


@ray.remote
def look():
    found = {"pod": socket.gethostname(), "data is read-only": bool(os.statvfs("/data").f_flag & os.ST_RDONLY)}
    found |= {name: os.environ.get(name) for name in ("OF_POD", "OF_JOB")}
    if Path("/scratch").exists():
        Path("/scratch/mark").touch()
        # More than the object store holds.
        held = [ray.put(bytes(30_000_000)) for _ in range(4)]
        [volume] = (mark.parents[1] for mark in Path("/tmp/ray").glob("*/mark"))
        found["spilled beside scratch"] = any(volume.glob("session_*/ray_spilled_objects*/*"))
        del held
    return found


tasks = {name: look.options(label_selector={"ray.io/node-group": name}).remote() for name in ("workers", "loaders")}
print("finished:", json.dumps({name: ray.get(task, timeout=300) for name, task in tasks.items()}))
