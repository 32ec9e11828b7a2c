"""The image's Python packages do their work, with no network."""

import pytest


def test_ray_train_is_v2_and_tune_is_there():
    from ray import tune
    from ray.train.torch import TorchTrainer

    assert TorchTrainer.__module__.startswith("ray.train.v2")
    assert tune.choice([3]).sample() == 3


def test_torchvisions_operators_match_torch():
    import torch
    import torchvision

    assert torchvision.ops.nms(torch.tensor([[0.0, 0, 1, 1]] * 2), torch.tensor([0.1, 0.9]), 0.5).tolist() == [1]


def test_a_step_with_transformers_peft_accelerate_and_datasets():
    import accelerate
    import datasets
    import peft
    import transformers

    config = transformers.GPT2Config(n_layer=1, n_embd=8, n_head=1, vocab_size=8, bos_token_id=0, eos_token_id=0)
    model = peft.get_peft_model(transformers.GPT2LMHeadModel(config), peft.LoraConfig(fan_in_fan_out=True))
    tokens = datasets.Dataset.from_dict({"ids": [[1, 2, 3]]}).with_format("torch")[:1]["ids"]
    accelerate.Accelerator(cpu=True).backward(model(input_ids=tokens, labels=tokens).loss)
    assert any(parameter.grad is not None and parameter.grad.any() for parameter in model.parameters())


def test_metrics():
    import evaluate
    import torch
    import torchmetrics
    from sklearn.linear_model import LinearRegression

    assert torchmetrics.functional.mean_absolute_error(torch.zeros(2), torch.ones(2)) == 1
    assert LinearRegression().fit([[0], [1]], [0, 2]).predict([[2]]) == pytest.approx([4])
    # evaluate downloads its metrics, so this is all that it can do here.
    assert evaluate.naming.camelcase_to_snakecase("ExactMatch") == "exact_match"


def test_boto3_signs_a_request():
    import boto3

    client = boto3.client("s3", region_name="eu-west-1", aws_access_key_id="a", aws_secret_access_key="b")
    assert "Signature=" in client.generate_presigned_url("get_object", {"Bucket": "bucket", "Key": "key"})


def test_hugging_faces_telemetry_is_off():
    from huggingface_hub import constants

    assert constants.HF_HUB_DISABLE_TELEMETRY
