"""`train.py [STEPS]`: Ray Train with no torch on two nodes. It names neither its run nor its storage."""

import json
import socket
import sys
import tempfile
import time
from pathlib import Path

import ray.train
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

STEPS = int(sys.argv[1]) if sys.argv[1:] else 3


def train():
    rank, done, slope = ray.train.get_context().get_world_rank(), 0, 0.0
    if checkpoint := ray.train.get_checkpoint():
        with checkpoint.as_directory() as folder:
            done, slope = json.loads(Path(folder, "model.json").read_text())
    print(f"rank {rank} on {socket.gethostname()} starts after step {done}")
    for step in range(done + 1, STEPS + 1):
        slope -= 0.5 * (slope - 3)
        time.sleep(0.5)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "model.json").write_text(json.dumps([step, slope]))
            saved = None if rank else ray.train.Checkpoint.from_directory(folder)
            ray.train.report({"step": step}, checkpoint=saved)
        if saved:
            print(f"saved step {step}.")


DataParallelTrainer(train, scaling_config=ray.train.ScalingConfig(num_workers=2, placement_strategy="SPREAD")).fit()
