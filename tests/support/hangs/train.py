"""`train.py CASE`: four ranks of Ray Train that go wrong as the case says. It knows nothing of rayflake."""

import os
import signal
import sys
import time
from pathlib import Path

import ray.train
import torch
import torch.distributed as dist
from ray.train.torch import TorchTrainer


def load_batch(case, rank):
    if case == "stuck" and rank == 2:
        time.sleep(3600)
    time.sleep(3 if case == "slow" and rank == 1 else 0.05)


def die():
    # A child, such as a data loader's worker, keeps the sockets open. So the others get no error.
    if os.fork() == 0:
        time.sleep(3600)
    os.kill(os.getpid(), signal.SIGKILL)


def train(config):
    rank, gradients = dist.get_rank(), torch.ones(8)
    dist.all_reduce(gradients)
    print(f"rank {rank} trains")
    while True:
        # Rank 0 tells the others, so that all begin a case in the same step.
        cases = [config["case"] or Path("/tmp/case").read_text().strip()]
        dist.broadcast_object_list(cases)
        [case] = cases
        load_batch(case, rank)
        if (case == "returned" and rank == 3) or case == "end":
            return
        if case == "killed" and rank == 3:
            die()
        if case == "never-formed" and rank == 0:
            time.sleep(3600)
        elif case == "never-formed":
            dist.new_group()
        if case == "mismatch" and rank == 1:
            dist.broadcast(gradients, src=0)
        else:
            dist.all_reduce(gradients)


if __name__ == "__main__":
    TorchTrainer(
        train,
        train_loop_config={"case": "".join(sys.argv[1:])},
        scaling_config=ray.train.ScalingConfig(num_workers=4),
        run_config=ray.train.RunConfig(storage_path="/tmp/runs"),
    ).fit()
