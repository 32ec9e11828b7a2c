"""Ray Train v2's settings for a cluster that changes size: a range of workers, chosen by label, and few checkpoints.

python train.py --storage s3://BUCKET/runs --name first --min-workers 2 --max-workers 8
"""

import argparse
import socket
import tempfile
from pathlib import Path

import ray.train
import ray.train.torch
import torch


def train(config: dict[str, int]) -> None:
    # Ray starts this function anew whenever the number of workers changes, so it always looks for a checkpoint.
    context = ray.train.get_context()
    rank, workers = context.get_world_rank(), context.get_world_size()
    print(f"rank {rank} of {workers} on {socket.gethostname()}")
    line = torch.nn.Linear(1, 1)
    done = 0
    if checkpoint := ray.train.get_checkpoint():
        with checkpoint.as_directory() as folder:
            state = torch.load(Path(folder, "state.pt"), map_location="cpu")
        line.load_state_dict(state["model"])
        done = state["epoch"]
    model = ray.train.torch.prepare_model(line)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

    for epoch in range(done + 1, config["epochs"] + 1):
        torch.manual_seed(epoch * workers + rank)
        for _ in range(10):
            # The global batch keeps about its size, whatever the number of workers, so the learning rate still fits.
            x = torch.randn(max(1, 256 // workers), 1, device=ray.train.torch.get_device())
            loss = torch.nn.functional.mse_loss(model(x), 3 * x - 2)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        with tempfile.TemporaryDirectory() as folder:
            torch.save({"epoch": epoch, "model": line.state_dict()}, Path(folder, "state.pt"))
            ray.train.report(
                {"loss": loss.item()},
                checkpoint=ray.train.Checkpoint.from_directory(folder) if rank == 0 else None,
                checkpoint_dir_name=f"epoch-{epoch}",
            )


def main() -> None:
    parser = argparse.ArgumentParser(description="Train on as many workers as the cluster can give.")
    parser.add_argument("--storage", required=True, help="where checkpoints go, such as s3://BUCKET/runs")
    parser.add_argument("--name", required=True, help="the run's folder under --storage")
    parser.add_argument("--min-workers", type=int, default=1)
    parser.add_argument("--max-workers", type=int, default=8)
    parser.add_argument("--cpus", type=int, default=1, help="CPUs for each worker")
    parser.add_argument("--gpu", action="store_true", help="give each worker a GPU")
    parser.add_argument("--node-group", default="workers", help="the group of nodes to train on")
    parser.add_argument("--epochs", type=int, default=5)
    args = parser.parse_args()

    ray.train.torch.TorchTrainer(
        train,
        train_loop_config={"epochs": args.epochs},
        scaling_config=ray.train.ScalingConfig(
            # Training starts once the least is there, and goes on without a lost node while that many are left.
            # Keep the most within the autoscaler's limit: it adds no node for a request that it can't meet in full.
            num_workers=(args.min_workers, args.max_workers),
            use_gpu=args.gpu,
            resources_per_worker={"CPU": args.cpus},
            # Ray also sets ray.io/accelerator-type, to values such as H100. The autoscaler knows only the labels
            # that a worker group declares, and `rayflake manifest` declares this one.
            label_selector={"ray.io/node-group": args.node_group},
        ),
        run_config=ray.train.RunConfig(
            name=args.name,
            storage_path=args.storage,
            failure_config=ray.train.FailureConfig(max_failures=3),
            # The default keeps every checkpoint.
            checkpoint_config=ray.train.CheckpointConfig(num_to_keep=2),
        ),
    ).fit()


if __name__ == "__main__":
    main()
