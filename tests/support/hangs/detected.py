"""A run that hangs on its first attempt, for Ray's own detector. Its worker runs the stand-in for NCCL's service."""

import os
import runpy
import time
from pathlib import Path

import ray.train
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

TRIED, STAND_IN = Path("/tmp/tried"), Path(__file__).parents[1] / "stand_ins/ras_service.py"


def train():
    if not TRIED.exists():
        TRIED.touch()
        with runpy.run_path(str(STAND_IN))["serving"]({os.getpid(): 7, 1: 8}, port=28028):
            time.sleep(3600)


if __name__ == "__main__":
    retried = ray.train.FailureConfig(max_failures=1)
    DataParallelTrainer(
        train,
        scaling_config=ray.train.ScalingConfig(num_workers=1),
        run_config=ray.train.RunConfig(name="detected", storage_path="/tmp/runs", failure_config=retried),
    ).fit()
    print("the second attempt finished")
