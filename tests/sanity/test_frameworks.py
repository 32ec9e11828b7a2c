"""A step with each training framework, on two CPU workers under Ray Train."""

import json

import pytest


def framework_steps():
    """Each takes a model and this worker's own data. They are local, so that Ray sends them by value."""

    def with_accelerate(model, rows, folder):
        import accelerate
        import torch

        accelerator = accelerate.Accelerator(cpu=True)
        wrapped, optimizer = accelerator.prepare(model, torch.optim.SGD(model.parameters(), lr=0.1))
        accelerator.backward(wrapped(input_ids=rows, labels=rows).loss)
        optimizer.step()

    def with_deepspeed(model, rows, folder):
        import deepspeed
        import torch

        engine, *_ = deepspeed.initialize(
            model=model,
            optimizer=torch.optim.AdamW(model.parameters(), lr=0.01),
            config={"train_micro_batch_size_per_gpu": len(rows), "zero_optimization": {"stage": 2}},
        )
        engine.backward(engine(input_ids=rows, labels=rows).loss)
        engine.step()

    def with_lightning(model, rows, folder):
        import pytorch_lightning
        import torch
        from ray.train.lightning import RayDDPStrategy, RayLightningEnvironment, prepare_trainer

        class Module(pytorch_lightning.LightningModule):
            def training_step(self, batch):
                return self.model(input_ids=batch, labels=batch).loss

            def configure_optimizers(self):
                return torch.optim.SGD(self.parameters(), lr=0.1)

        module = Module()
        module.model = model
        trainer = pytorch_lightning.Trainer(
            max_steps=1,
            accelerator="cpu",
            strategy=RayDDPStrategy(),
            plugins=[RayLightningEnvironment()],
            barebones=True,
        )
        prepare_trainer(trainer).fit(module, torch.utils.data.DataLoader(rows, batch_size=len(rows)))

    def with_trl(model, rows, folder):
        import datasets
        import tokenizers
        import transformers
        import trl
        from ray.train.huggingface.transformers import prepare_trainer

        words = tokenizers.Tokenizer(tokenizers.models.WordLevel({str(each): each for each in range(8)}))
        trainer = trl.SFTTrainer(
            model,
            trl.SFTConfig(folder, max_steps=1, learning_rate=0.01, use_cpu=True, bf16=False, save_strategy="no"),
            train_dataset=datasets.Dataset.from_dict({"input_ids": rows.tolist()}),
            processing_class=transformers.PreTrainedTokenizerFast(tokenizer_object=words, eos_token="0"),
        )
        prepare_trainer(trainer).train()

    return {"accelerate": with_accelerate, "deepspeed": with_deepspeed, "lightning": with_lightning, "trl": with_trl}


@pytest.mark.parametrize("framework", framework_steps())
def test_a_step_moves_both_workers_to_the_same_weights(framework, ray_cluster, tmp_path):
    import ray.train
    from ray.train.torch import TorchTrainer

    step = framework_steps()[framework]

    def train():
        import torch
        import transformers

        def weights():
            return torch.cat([parameter.flatten() for parameter in model.parameters()]).tolist()

        rank = ray.train.get_context().get_world_rank()
        torch.manual_seed(0)
        config = transformers.GPT2Config(n_layer=1, n_embd=8, n_head=1, vocab_size=8, bos_token_id=0, eos_token_id=0)
        model = transformers.GPT2LMHeadModel(config)
        before = weights()
        # Other data on each worker: only an exchange of gradients keeps them together.
        step(model, torch.randint(8, (4, 6), generator=torch.Generator().manual_seed(rank)), str(tmp_path))
        (tmp_path / f"{rank}.json").write_text(json.dumps([before, weights()]))

    TorchTrainer(
        train,
        scaling_config=ray.train.ScalingConfig(num_workers=2),
        run_config=ray.train.RunConfig(storage_path=str(tmp_path)),
    ).fit()

    (before, first), (_, second) = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in (0, 1))
    assert before != first == second


def test_deepspeed_can_compile_its_asynchronous_io():
    """What `ds_report` asks: whether a program links with libaio."""
    from deepspeed.ops.op_builder import AsyncIOBuilder

    assert AsyncIOBuilder().is_compatible()
