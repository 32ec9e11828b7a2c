"""A few steps of one attention block on each GPU: flash-attn between two of Transformer Engine's layers."""

import argparse

import ray.train
import ray.train.torch
import torch
from torch.nn.functional import scaled_dot_product_attention

HEADS, HEAD_SIZE, LENGTH, BATCH = 4, 64, 256, 2
WIDTH = HEADS * HEAD_SIZE


class Block(torch.nn.Module):
    def __init__(self) -> None:
        # Imported in the worker: Transformer Engine loads the driver's library, which the head may lack.
        import transformer_engine.pytorch as te

        super().__init__()
        self.into_heads = te.LayerNormLinear(WIDTH, 3 * WIDTH, params_dtype=torch.bfloat16)
        self.out_of_heads = te.Linear(WIDTH, WIDTH, params_dtype=torch.bfloat16)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        from flash_attn import flash_attn_func

        parts = self.into_heads(tokens).view(BATCH, LENGTH, 3, HEADS, HEAD_SIZE).unbind(2)
        attended = flash_attn_func(*parts, causal=True)
        expected = scaled_dot_product_attention(*(part.transpose(1, 2) for part in parts), is_causal=True)
        torch.testing.assert_close(attended, expected.transpose(1, 2), atol=0.03, rtol=0.03)
        return self.out_of_heads(attended.reshape(BATCH, LENGTH, WIDTH))


def train() -> None:
    model = ray.train.torch.prepare_model(Block())
    optimizer = torch.optim.AdamW(model.parameters())
    tokens = torch.randn(BATCH, LENGTH, WIDTH, dtype=torch.bfloat16, device="cuda")
    for _ in range(10):
        loss = (model(tokens) - tokens).float().square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        ray.train.report({"loss": loss.item()})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpus", type=int, default=1)
    scaling = ray.train.ScalingConfig(num_workers=parser.parse_args().gpus, use_gpu=True)
    ray.train.torch.TorchTrainer(train, scaling_config=scaling).fit()
