"""`fit_line.py STORAGE NAME STEPS`: Ray Train with no torch, which logs as examples/lora/train.py does."""

import json
import socket
import sys
import tempfile
import time
from pathlib import Path

import numpy
import ray.train
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

STORAGE, NAME, STEPS = sys.argv[1], sys.argv[2], int(sys.argv[3])


def train():
    rank, inputs = ray.train.get_context().get_world_rank(), numpy.linspace(-1, 1, 9)
    slope = 0.0
    print(f"rank {rank} on {socket.gethostname()} starts after step 0")
    for step in range(1, STEPS + 1):
        errors = (slope - 3) * inputs
        slope -= 0.05 * (errors * inputs).mean()
        # The run must last long enough to be scraped.
        time.sleep(0.25)
        if step % 5 == 0:
            loss = (errors**2).mean()
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "model.json").write_text(json.dumps(slope))
                saved = None if rank else ray.train.Checkpoint.from_directory(folder)
                ray.train.report({"step": step, "loss": loss}, checkpoint=saved)


result = DataParallelTrainer(
    train,
    scaling_config=ray.train.ScalingConfig(num_workers=2, placement_strategy="SPREAD"),
    run_config=ray.train.RunConfig(name=NAME, storage_path=STORAGE),
).fit()
print("finished:", json.dumps({**result.metrics, "checkpoint": result.checkpoint.path}))
