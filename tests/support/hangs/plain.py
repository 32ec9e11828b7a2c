"""`plain.py CASE...`: for each case, three ranks of plain torch, with no Ray. The first meets at port 29500."""

import os
import runpy
import sys
import tempfile
import time
from pathlib import Path

import torch
import torch.distributed as dist


def for_ever():
    time.sleep(3600)


class Weights:
    def __reduce__(self):
        for_ever()


def export():
    with tempfile.TemporaryFile(buffering=0) as file:
        while True:
            file.seek(0)
            file.write(bytes(1 << 20))
            time.sleep(0.2)


def with_gloo(case, rank):
    dist.init_process_group("gloo")
    dist.all_reduce(torch.ones(8))
    print("ready", flush=True)
    if rank == 2 and case == "stuck":
        for_ever()
    if rank == 2 and case == "saves":
        torch.save(Weights(), os.devnull)
    if rank == 2 and case == "writes":
        export()
    if case == "receives":
        dist.recv(torch.ones(8), src=(rank + 1) % 3)
    while True:
        dist.all_reduce(torch.ones(8))
        time.sleep(0.2)


def with_a_queue(case, rank):
    gpu = runpy.run_path(str(Path(__file__).parents[1] / "stand_ins/queueing_backend.py"))
    gpu["register"]("queueing")
    dist.init_process_group("queueing")
    # How many collectives this rank calls, and how many its GPU finishes.
    called, finished = {
        "gpu-never-called": (1, 1) if rank == 2 else (3, 1),
        "gpu-behind": (3, 1) if rank == 2 else (3, 2),
        "gpu-all-queued": (3, 1),
    }[case]
    for _ in range(called):
        dist.all_reduce(torch.ones(8))
    for _ in range(finished):
        gpu["finish_one"]()
    print("ready", flush=True)
    for_ever()


if __name__ == "__main__":
    for port, case in enumerate(sys.argv[1:], 29500):
        for rank in range(3):
            if os.fork() == 0:
                os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port), WORLD_SIZE="3", RANK=str(rank))
                (with_a_queue if case.startswith("gpu") else with_gloo)(case, rank)
    os.wait()
