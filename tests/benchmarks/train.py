"""The workload in both images: prints when its first step ended, and then its steps a second."""

import time

import ray
import torch
from ray.train.torch import TorchTrainer, prepare_model

STEPS = 400


def train():
    layers = [torch.nn.Linear(512, 512), torch.nn.ReLU(), torch.nn.Linear(512, 512)]
    model = prepare_model(torch.nn.Sequential(*layers))
    optimizer = torch.optim.Adam(model.parameters())
    x = torch.randn(128, 512)
    ends = []
    for _ in range(1 + STEPS):
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(model(x), x).backward()
        optimizer.step()
        ends.append(time.time())
    print(f"first step at {ends[0]}, then {STEPS / (ends[-1] - ends[0])} a second")


if __name__ == "__main__":
    ray.init(num_cpus=2, include_dashboard=False, object_store_memory=2**27)
    TorchTrainer(train).fit()
