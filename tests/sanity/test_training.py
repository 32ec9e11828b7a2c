import json


def test_two_ddp_workers_end_with_equal_weights_and_a_lower_loss(ray_cluster, tmp_path):
    import ray.train
    from ray.train.torch import TorchTrainer, prepare_model

    def train():
        import torch

        rank = ray.train.get_context().get_world_rank()
        # Other weights and other data on each worker: only DDP can bring them together.
        torch.manual_seed(rank)
        model = prepare_model(torch.nn.Linear(4, 1))
        inputs = torch.randn(64, 4)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        losses = []
        for _ in range(30):
            loss = torch.nn.functional.mse_loss(model(inputs), inputs.sum(dim=1, keepdim=True))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        weights = [parameter.tolist() for parameter in model.parameters()]
        (tmp_path / f"{rank}.json").write_text(json.dumps({"weights": weights, "losses": losses}))

    TorchTrainer(
        train,
        scaling_config=ray.train.ScalingConfig(num_workers=2),
        run_config=ray.train.RunConfig(storage_path=str(tmp_path)),
    ).fit()

    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in (0, 1))
    assert first["weights"] == second["weights"]
    assert first["losses"] != second["losses"]
    assert first["losses"][-1] < first["losses"][0] / 100


def test_tune_finds_the_minimum(ray_cluster, tmp_path):
    from ray import tune

    results = tune.Tuner(
        lambda config: {"loss": (config["x"] - 2) ** 2},
        param_space={"x": tune.grid_search([0, 2, 5])},
        tune_config=tune.TuneConfig(metric="loss", mode="min", reuse_actors=True, max_concurrent_trials=1),
        run_config=tune.RunConfig(storage_path=str(tmp_path)),
    ).fit()
    assert results.get_best_result().config == {"x": 2}
    assert sorted(result.metrics["loss"] for result in results) == [0, 4, 9]


def test_a_data_pipeline_through_parquet_gives_the_right_sum(ray_cluster, tmp_path):
    import ray.data

    squares = ray.data.range(1000, override_num_blocks=2).map_batches(lambda batch: {"square": batch["id"] ** 2})
    squares.write_parquet(str(tmp_path))
    even = ray.data.read_parquet(str(tmp_path)).filter(lambda row: row["square"] % 2 == 0)
    assert sum(row["square"] for row in even.take_all()) == sum(number**2 for number in range(0, 1000, 2))
