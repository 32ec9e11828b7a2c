"""The smallest data-parallel job: fit a line, each worker on data of its own.

ray job submit --working-dir examples/ddp -- python train.py --workers 2
"""

import argparse
import socket

import ray.train
import ray.train.torch
import torch


def train(config: dict[str, int]) -> None:
    rank = ray.train.get_context().get_world_rank()
    device = ray.train.torch.get_device()
    torch.manual_seed(rank)
    line = torch.nn.Linear(1, 1)
    # Moves the model to this worker's device, and wraps it in DistributedDataParallel.
    model = ray.train.torch.prepare_model(line)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

    for _ in range(config["steps"]):
        x = torch.randn(64, 1, device=device)
        y = 3 * x - 2 + 0.1 * torch.randn_like(x)
        loss = torch.nn.functional.mse_loss(model(x), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    # Each worker saw other noise. They agree because their gradients were averaged.
    print(f"rank {rank} on {socket.gethostname()}: y = {line.weight.item():.6f} x {line.bias.item():+.6f}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Fit y = 3x - 2 with DistributedDataParallel.")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--gpu", action="store_true", help="give each worker a GPU")
    args = parser.parse_args()

    ray.train.torch.TorchTrainer(
        train,
        train_loop_config={"steps": args.steps},
        scaling_config=ray.train.ScalingConfig(num_workers=args.workers, use_gpu=args.gpu, placement_strategy="SPREAD"),
    ).fit()


if __name__ == "__main__":
    main()
