"""Fits a plane with Horovod on Ray, and again in one process, to show that the two agree."""

import argparse
import json
import socket
from typing import Any

import ray
import torch
from horovod.ray import RayExecutor


def new_model(seed: int) -> tuple[torch.nn.Module, torch.optim.Optimizer]:
    torch.manual_seed(seed)
    model = torch.nn.Linear(4, 1)
    return model, torch.optim.SGD(model.parameters(), lr=0.1)


def fit(model: torch.nn.Module, optimizer: torch.optim.Optimizer, rows: slice) -> list[float]:
    x = torch.randn(256, 4, generator=torch.Generator().manual_seed(0))
    y = x.sum(dim=1, keepdim=True) + x[:, :1].square()
    for _ in range(20):
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(model(x[rows]), y[rows]).backward()
        optimizer.step()
    return torch.nn.utils.parameters_to_vector(model.parameters()).tolist()


def on_worker() -> dict[str, Any]:
    import horovod.torch as hvd

    hvd.init()
    model, optimizer = new_model(seed=hvd.rank())
    hvd.broadcast_parameters(model.state_dict(), root_rank=0)
    optimizer = hvd.DistributedOptimizer(optimizer, named_parameters=model.named_parameters())
    return {"host": socket.gethostname(), "weights": fit(model, optimizer, slice(hvd.rank(), None, hvd.size()))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=1)
    parser.add_argument("--workers-per-host", type=int, default=2)
    args = parser.parse_args()

    ray.init()
    settings = RayExecutor.create_settings(timeout_s=300)
    executor = RayExecutor(settings, num_hosts=args.hosts, num_workers_per_host=args.workers_per_host)
    executor.start()
    workers = executor.run(on_worker)
    executor.shutdown()
    print("finished:", json.dumps({"workers": workers, "alone": fit(*new_model(seed=0), slice(None))}))


if __name__ == "__main__":
    main()
