"""`counting.py train|tune`: counts to 4 with a checkpoint at each step, and names no storage and no run.

With FAIL_AT set, it fails after that step, unless it has resumed.
"""

import os
import socket
import sys
import tempfile
from pathlib import Path

import ray.train
import ray.tune
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer


def count(library, name):
    done = 0
    if checkpoint := library.get_checkpoint():
        with checkpoint.as_directory() as folder:
            done = int(Path(folder, "model.txt").read_text())
    print(f"{name} starts after step {done}")
    for step in range(done + 1, 5):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "model.txt").write_text(str(step))
            library.report({"step": step, "began": done}, checkpoint=library.Checkpoint.from_directory(folder))
        if not done and str(step) == os.environ.get("FAIL_AT"):
            raise RuntimeError("the power failed")
    if "://" not in (output := os.environ["RAYFLAKE_OUTPUT"]):
        Path(output, "host.txt").write_text(socket.gethostname())


if sys.argv[1] == "train":
    config = ray.train.RunConfig(checkpoint_config=ray.train.CheckpointConfig(num_to_keep=2))
    result = DataParallelTrainer(lambda: count(ray.train, "train"), run_config=config).fit()
else:
    [result] = ray.tune.Tuner(lambda _: count(ray.tune, "tune")).fit()
    if result.error:
        sys.exit(1)
with result.checkpoint.as_directory() as folder:
    print(f"counted from {result.metrics['began']} to {Path(folder, 'model.txt').read_text()}")
