"""Records tests/fixtures/demands from a real Ray, whose GPUs are only declared.

Run it with `python/` on PYTHONPATH, under `unshare --net --pid --fork --mount-proc`, with the `bin` folder of a Python
that has ray[default,train,tune] as its argument. Further arguments choose cases.
"""

import os
import secrets
import subprocess
import sys
import time
from pathlib import Path

import msgspec

from rayflake.jobs.inside.demand import demand_of
from rayflake.jobs.ray_api.client import RayApi, users_tokens

HERE = Path(__file__).parent
API = RayApi("Ray", lambda: "http://127.0.0.1:8265", users_tokens)
# Each case, with what Ray must list before it counts as settled: groups, actors and tasks.
SETTLED = {
    "eight-gpus-of-four": (1, 2, 0),
    "a-worker-larger-than-a-node": (1, 2, 0),
    "more-actors-than-fit": (0, 3, 0),
    "an-unknown-resource": (0, 0, 2),
    "spread-over-three-of-two": (1, 0, 0),
    "trials-take-turns": (3, 2, 0),
    "trials-leave-room": (2, 4, 0),
    "tasks-take-turns": (0, 0, 5),
    "workers-leave-no-cpu": (1, 4, 1),
    "holds-all": (0, 2, 0),
    "another-job-holds-all": (1, 2, 0),
    # Last, since Ray may keep one of its groups for ever.
    "trials-hold-the-cpus": (4, 4, 0),
}


def start_ray():
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    worker = "--address=127.0.0.1:6379", "--num-cpus=2", "--num-gpus=2"
    for number, role in enumerate([("--head", "--num-cpus=0"), worker, worker]):
        own = f"--node-ip-address=127.0.0.{number + 1}", f"--dashboard-agent-listen-port={10500 + number}"
        ports = f"--min-worker-port={11000 + 1000 * number}", f"--max-worker-port={11999 + 1000 * number}"
        subprocess.run(["ray", "start", "--object-store-memory=100000000", *role, *own, *ports], check=True)


def is_settled(case):
    if not (job := API.job(case).job_id):
        return False
    demand = demand_of(API, job)
    owners = (
        [each.creator_job_id for each in demand.groups],
        *([w.job_id for w in ws] for ws in (demand.actors, demand.tasks)),
    )
    return all(ids.count(job) >= least for ids, least in zip(owners, SETTLED[case], strict=True))


def record(case):
    API.submit({"submission_id": case, "entrypoint": f"python {HERE}/job.py {case}"})
    while not is_settled(case):
        assert API.job(case).status != "FAILED", API.job(case).message
        time.sleep(1)
    time.sleep(5)
    content = msgspec.json.encode(demand_of(API, API.job(case).job_id))
    (HERE.parents[1] / f"fixtures/demands/{case}.json").write_bytes(content + b"\n")
    if case != "holds-all":
        for job in API.jobs():
            API.stop(job.submission_id)
        time.sleep(5)


if __name__ == "__main__":
    os.environ["PATH"] = f"{sys.argv[1]}:{os.environ['PATH']}"
    os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(), RAY_USAGE_STATS_ENABLED="0")
    start_ray()
    for case in sys.argv[2:] or SETTLED:
        record(case)
