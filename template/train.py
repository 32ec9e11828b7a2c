"""Fits a line with two DDP workers that read from Ray Data. It needs no GPU and no network."""

import numpy as np
import ray
import ray.train
import torch
from ray.train.torch import TorchTrainer, prepare_model


def train_on_worker():
    model = prepare_model(torch.nn.Linear(1, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.3)
    shard = ray.train.get_dataset_shard("train")
    for epoch in range(3):
        for batch in shard.iter_torch_batches(batch_size=16, dtypes=torch.float32):
            loss = torch.nn.functional.mse_loss(model(batch["x"][:, None]), batch["y"][:, None])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        weight, bias = (parameter.item() for parameter in model.parameters())
        rank = ray.train.get_context().get_world_rank()
        print(f"worker {rank}, epoch {epoch}: y = {weight:.2f}x + {bias:.2f}")


if __name__ == "__main__":
    # Four logical CPUs, so that Ray Data has room beside the two workers on a small machine.
    ray.init(num_cpus=4, include_dashboard=False)
    points = ray.data.from_items(
        [{"x": x} for x in np.random.default_rng(0).uniform(-1, 1, 512)], override_num_blocks=4
    )
    line = points.map(lambda point: point | {"y": 3 * point["x"] + 1}).materialize()
    TorchTrainer(train_on_worker, scaling_config=ray.train.ScalingConfig(num_workers=2), datasets={"train": line}).fit()
