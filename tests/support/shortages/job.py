"""`job.py CASE`: a job that asks Ray for something, and never ends. The cases suit two workers of 2 CPUs and 2 GPUs."""

import sys
import time

import ray
import ray.train
import ray.tune
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer
from ray.util.placement_group import placement_group


def work(config=None):
    time.sleep(3600)


class Learner:
    pass


def train(loop=work, **scaling):
    DataParallelTrainer(loop, scaling_config=ray.train.ScalingConfig(**scaling)).fit()


def tune(trial, cpus, **options):
    config = ray.tune.TuneConfig(num_samples=3, **options)
    ray.tune.Tuner(ray.tune.with_resources(trial, {"cpu": cpus}), tune_config=config).fit()


def actors(count):
    return [ray.remote(num_cpus=2)(Learner).remote() for _ in range(count)]


def tasks(count, **resources):
    return [ray.remote(**resources)(work).remote() for _ in range(count)]


def load():
    """As Ray Data's tasks do, it runs outside the workers' placement group."""
    return tasks(1, num_cpus=1, scheduling_strategy="SPREAD")


def trial_with_workers(config):
    train(num_workers=1)


CASES = {
    "eight-gpus-of-four": lambda: train(num_workers=8, use_gpu=True),
    "a-worker-larger-than-a-node": lambda: train(num_workers=1, resources_per_worker={"CPU": 3}),
    "trials-hold-the-cpus": lambda: tune(trial_with_workers, 2),
    "more-actors-than-fit": lambda: actors(3),
    "an-unknown-resource": lambda: tasks(2, resources={"licence": 1}),
    "spread-over-three-of-two": lambda: placement_group([{"CPU": 1}] * 3, "STRICT_SPREAD"),
    "trials-take-turns": lambda: tune(work, 2),
    "trials-leave-room": lambda: tune(trial_with_workers, 2, max_concurrent_trials=1),
    "tasks-take-turns": lambda: tasks(5, num_cpus=2),
    "workers-leave-no-cpu": lambda: train(lambda: ray.get(load()), num_workers=2, resources_per_worker={"CPU": 2}),
    "holds-all": lambda: actors(2),
    "another-job-holds-all": lambda: train(num_workers=2),
}

if __name__ == "__main__":
    ray.init()
    asked = CASES[sys.argv[1]]()
    work()
