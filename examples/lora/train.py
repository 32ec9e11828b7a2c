"""A LoRA fine-tune of a causal language model that survives the loss of a node.

    python train.py --model distilbert/distilgpt2 --data s3://BUCKET/lines.txt --storage s3://BUCKET/runs --name first

A resumed run ends where an undisturbed one would: the checkpoint holds the optimizer as well as the adapter, and a
step's batch and dropout depend on its number alone. A finished or failed run goes on if it is started again under the
same --name.
"""

import argparse
import itertools
import json
import socket
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import peft
import ray.data
import ray.train
import ray.train.torch
import torch
import transformers

IGNORED_LABEL = -100


def tokenized_lines(args: argparse.Namespace) -> ray.data.Dataset:
    pretrained = transformers.AutoTokenizer.from_pretrained(args.model)
    # The Rust tokenizer alone goes to the data tasks, so that they need not import transformers and torch.
    tokenizer = pretrained.backend_tokenizer
    tokenizer.enable_truncation(args.length)
    tokenizer.enable_padding(length=args.length, pad_id=pretrained.eos_token_id)

    def tokenize(row: dict[str, str]) -> list[dict[str, list[int]]]:
        encoding = tokenizer.encode(row["text"].strip())
        # A single token leaves nothing to predict.
        usable = sum(encoding.attention_mask) > 1
        return [{"input_ids": encoding.ids, "attention_mask": encoding.attention_mask}] if usable else []

    return ray.data.read_text(args.data).flat_map(tokenize)


def batches(batch_size: int) -> Iterator[dict[str, torch.Tensor]]:
    """This worker's part of each global batch, epoch after epoch.

    Every worker reads all rows in order and keeps its share. Ray's own split reads less, but deals the rows out
    differently each time, so a resumed run would repeat some and miss others.
    """
    context = ray.train.get_context()
    rank, workers = context.get_world_rank(), context.get_world_size()
    lines = ray.train.get_dataset_shard("train")
    while True:
        batch = None
        for batch in lines.iter_batches(batch_size=batch_size * workers, drop_last=True):
            yield {name: torch.tensor([list(row) for row in rows[rank::workers]]) for name, rows in batch.items()}
        if batch is None:
            raise ValueError(f"--data has fewer than {batch_size * workers} usable lines, which one step needs")


def restore(model: peft.PeftModel, optimizer: torch.optim.Optimizer) -> int:
    """Load the latest checkpoint, if there is one, and return the number of steps that it has behind it."""
    checkpoint = ray.train.get_checkpoint()
    if checkpoint is None:
        return 0
    with checkpoint.as_directory() as folder:
        peft.set_peft_model_state_dict(model, peft.load_peft_weights(folder, device="cpu"))
        state = torch.load(Path(folder, "training.pt"), map_location="cpu")
    optimizer.load_state_dict(state["optimizer"])
    return state["step"]


def save(model: peft.PeftModel, optimizer: torch.optim.Optimizer, step: int, loss: float) -> None:
    """Every worker must report. All hold the same weights, so only the first writes them."""
    with tempfile.TemporaryDirectory() as folder:
        checkpoint = None
        if ray.train.get_context().get_world_rank() == 0:
            model.save_pretrained(folder, save_embedding_layers=False)
            torch.save({"step": step, "optimizer": optimizer.state_dict()}, Path(folder, "training.pt"))
            checkpoint = ray.train.Checkpoint.from_directory(folder)
        ray.train.report({"step": step, "loss": loss}, checkpoint=checkpoint)
    if checkpoint:
        print(f"saved step {step}, loss {loss:.6f}")


def train(config: dict[str, Any]) -> None:
    args = argparse.Namespace(**config)
    context = ray.train.get_context()
    rank, workers = context.get_world_rank(), context.get_world_size()
    device = ray.train.torch.get_device()

    transformers.logging.disable_progress_bar()
    torch.manual_seed(0)
    base = transformers.AutoModelForCausalLM.from_pretrained(args.model)
    adapted = peft.get_peft_model(base, peft.LoraConfig(task_type="CAUSAL_LM", r=8, lora_alpha=16, lora_dropout=0.05))
    model = ray.train.torch.prepare_model(adapted.train())
    optimizer = torch.optim.AdamW([each for each in model.parameters() if each.requires_grad], lr=args.learning_rate)
    done = restore(adapted, optimizer)
    print(f"rank {rank} on {socket.gethostname()} starts after step {done}")

    for step, batch in enumerate(itertools.islice(batches(args.batch_size), done, args.steps), done + 1):
        torch.manual_seed(step * workers + rank)
        tokens, mask = batch["input_ids"].to(device), batch["attention_mask"].to(device)
        loss = model(input_ids=tokens, attention_mask=mask, labels=tokens.masked_fill(mask == 0, IGNORED_LABEL)).loss
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % args.checkpoint_every == 0 or step == args.steps:
            total = loss.detach().clone()
            torch.distributed.all_reduce(total)
            save(adapted, optimizer, step, total.item() / workers)


def main() -> None:
    parser = argparse.ArgumentParser(description="Fine-tune a causal language model with LoRA.")
    parser.add_argument("--model", required=True, help="a name on Hugging Face, or a folder that every node has")
    parser.add_argument("--data", required=True, help="text files with one example a line: a path or s3:// address")
    parser.add_argument("--storage", required=True, help="where checkpoints go, such as s3://BUCKET/runs")
    parser.add_argument("--name", required=True, help="the run's folder under --storage")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--gpu", action="store_true", help="give each worker a GPU")
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--checkpoint-every", type=int, default=100, metavar="STEPS")
    parser.add_argument("--batch-size", type=int, default=8, help="lines for each worker in each step")
    parser.add_argument("--length", type=int, default=256, help="tokens kept of each line")
    parser.add_argument("--learning-rate", type=float, default=5e-4)
    args = parser.parse_args()

    # In a job's log file, progress bars are pages of control codes.
    ray.data.DataContext.get_current().enable_progress_bars = False
    result = ray.train.torch.TorchTrainer(
        train,
        train_loop_config=vars(args),
        datasets={"train": tokenized_lines(args)},
        dataset_config=ray.train.DataConfig(
            datasets_to_split=[], execution_options=ray.data.ExecutionOptions(preserve_order=True)
        ),
        scaling_config=ray.train.ScalingConfig(num_workers=args.workers, use_gpu=args.gpu, placement_strategy="SPREAD"),
        run_config=ray.train.RunConfig(
            name=args.name,
            storage_path=args.storage,
            # The default is 0: the first lost node would end the run.
            failure_config=ray.train.FailureConfig(max_failures=3),
            checkpoint_config=ray.train.CheckpointConfig(num_to_keep=2),
        ),
    ).fit()
    print("finished:", json.dumps({**result.metrics, "checkpoint": result.checkpoint.path}))


if __name__ == "__main__":
    main()
