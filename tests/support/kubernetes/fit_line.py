"""`fit_line.py STORAGE NAME STEPS`: Ray Train with no torch, which logs and resumes as examples/lora/train.py does."""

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
    done, slope = 0, 0.0
    if checkpoint := ray.train.get_checkpoint():
        with checkpoint.as_directory() as folder:
            done, slope = json.loads(Path(folder, "model.json").read_text())
    print(f"rank {rank} on {socket.gethostname()} starts after step {done}")
    for step in range(done + 1, STEPS + 1):
        errors = (slope - 3) * inputs
        slope -= 0.05 * (errors * inputs).mean()
        # The run must last long enough to be scraped, and to lose a pod.
        time.sleep(0.25)
        if step % 5 == 0:
            loss = (errors**2).mean()
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "model.json").write_text(json.dumps([step, slope]))
                saved = None if rank else ray.train.Checkpoint.from_directory(folder)
                ray.train.report({"step": step, "loss": loss}, checkpoint=saved)
            if saved:
                print(f"saved step {step}, loss {loss:.6f}")


result = DataParallelTrainer(
    train,
    scaling_config=ray.train.ScalingConfig(num_workers=2, placement_strategy="SPREAD"),
    run_config=ray.train.RunConfig(
        name=NAME, storage_path=STORAGE, failure_config=ray.train.FailureConfig(max_failures=3)
    ),
).fit()
print("finished:", json.dumps({**result.metrics, "checkpoint": result.checkpoint.path}))
