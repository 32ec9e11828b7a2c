"""Today's releases of the frameworks that users bring, from the index."""

import pytest

from rayflake.locks.uv.host_python import python_for
from rayflake.model.project import load_project
from rayflake.plan.planner import plan_as_far_as_possible
from support.podman import load, podman, run_in
from support.projects import rayflake, write_files
from support.uv_oracle import planned_versions, synced_by_uv

pytestmark = pytest.mark.slow

TRAIN = """
import ray, torch, vllm
from ray.train import ScalingConfig, get_context
from ray.train.torch import TorchTrainer, prepare_model

def step():
    model = prepare_model(torch.nn.Linear(2, 1))
    model(torch.ones(2)).sum().backward()
    open(f"/tmp/rank-{get_context().get_world_rank()}", "w").write("trained")

ray.init(log_to_driver=False, num_cpus=3, include_dashboard=False)
TorchTrainer(step, scaling_config=ScalingConfig(num_workers=2)).fit()
print(vllm.SamplingParams(max_tokens=7).max_tokens, open("/tmp/rank-0").read(), open("/tmp/rank-1").read())
"""


def project_with(folder, dependencies):
    text = f'[project]\nname = "trial"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = {dependencies}\n'
    return write_files(folder, {"pyproject.toml": text, "train.py": TRAIN})


@pytest.mark.parametrize("dependency", ["vllm", "sglang", "ludwig[distributed]", "verl"])
def test_the_plan_has_what_uv_installs(dependency, tmp_path):
    folder = project_with(tmp_path, [dependency])
    rayflake("lock", folder, timeout=1800)
    plan = plan_as_far_as_possible(project := load_project(folder)).checked()
    python = python_for(project, [f"{plan.target.python}.0", f"{plan.target.python}.39"])
    assert planned_versions(plan) == synced_by_uv(folder, python, plan.target.glibc)
    assert dependency.partition("[")[0] in planned_versions(plan)


def test_vllm_and_ray_train_build_with_no_edit_and_train_with_two_workers(cli, tmp_path):
    project = project_with(tmp_path / "project", ["vllm", "ray[train]"])
    cli.shell("uv lock && rayflake plan && rayflake build", project)
    image = load(project / ".rayflake/eks/oci", "localhost/rayflake-test:vllm")
    try:
        printed = run_in(image, "python", "train.py", options=["--shm-size=2g"]).stdout
    finally:
        podman("rmi", image)
    assert printed.splitlines()[-1] == "7 trained trained"
