"""Fits a line with JaxTrainer: one worker on each TPU host, and one gradient over all their chips.

ray job submit -- python train.py --accelerator TPU-V4 --topology 2x2x2 --hosts 2
"""

import argparse
import json
import os

import numpy as np
import ray.data
import ray.train
from ray.train.v2.jax import JaxTrainer

CHIPS_PER_HOST = 4


def train() -> None:
    # Only here: the process that first uses JAX on a host takes its TPUs.
    import jax

    def loss(line: jax.Array, batch: dict[str, jax.Array]) -> jax.Array:
        return ((line[0] * batch["x"] + line[1] - batch["y"]) ** 2).mean()

    # A batch is one array across all hosts, so its mean, and with it the gradient, covers every worker's rows.
    @jax.jit
    def step(line: jax.Array, batch: dict[str, jax.Array]) -> jax.Array:
        return line - 0.5 * jax.grad(loss)(line, batch)

    line, rows = np.zeros(2, np.float32), 0
    for batch in ray.train.get_dataset_shard("train").iter_jax_batches(batch_size=16, drop_last=True):
        line = step(line, batch)
        rows += len(batch["x"])

    summary = {
        "rank": ray.train.get_context().get_world_rank(),
        "tpu": os.environ.get("TPU_NAME"),
        "megascale": {name: value for name, value in os.environ.items() if name.startswith("MEGASCALE_")},
        "devices": jax.device_count(),
        "rows": rows,
        "line": line.tolist(),
    }
    print("finished:", json.dumps(summary))


def fit(accelerator: str, topology: str, hosts: int) -> None:
    x = np.random.default_rng(0).uniform(-1, 1, 2048).astype(np.float32)
    ray.data.DataContext.get_current().enable_progress_bars = False
    JaxTrainer(
        train,
        datasets={"train": ray.data.from_items([{"x": each, "y": 3 * each - 2} for each in x], override_num_blocks=4)},
        scaling_config=ray.train.ScalingConfig(
            use_tpu=True,
            accelerator_type=accelerator,
            topology=topology,
            num_workers=hosts,
            resources_per_worker={"TPU": CHIPS_PER_HOST},
        ),
    ).fit()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Fit y = 3x - 2 on TPUs.")
    parser.add_argument("--accelerator", required=True, help="such as TPU-V4")
    parser.add_argument("--topology", required=True, help="of one slice, such as 2x2x2")
    parser.add_argument("--hosts", type=int, required=True, help="in all; more than one slice has takes several slices")
    fit(**vars(parser.parse_args()))
