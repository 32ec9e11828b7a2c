"""No manifest hides the project's code, or opens a machine to the world."""

import json

import pytest

from support.manifests import job_pods, manifest_object, refusal
from support.projects import write_files

PROJECT = {
    "pyproject.toml": '[tool.rayflake]\nexclude = ["scratch"]\n',
    ".gitignore": "outputs/\n",
    "src/trainer/train.py": "",
    "data/README.md": "",
    "outputs/run-1/train.py": "",
    "scratch/try.py": "",
}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(write_files(tmp_path, PROJECT))


@pytest.mark.parametrize("kind", ["rayjob", "raycluster", "workbench"])
@pytest.mark.parametrize(
    "path", ["/workspace", "/workspace/", "/workspace:ro", "/workspace/src", "/workspace/src/trainer"]
)
def test_a_volume_that_would_hide_the_code_is_refused(kind, path):
    assert "would hide the project's code" in refusal(kind, "--image=a", f"--volume=home:{path}")


@pytest.mark.parametrize(
    "folder", ["workspace/data", "workspace/outputs", "workspace/scratch", "workspace/a", "workspaces"]
)
def test_a_volume_may_lie_on_a_folder_with_no_code_of_the_image(folder):
    [container] = job_pods(f"--volume=home:/{folder}")["workers"]["spec"]["containers"]
    assert container["volumeMounts"][-1]["mountPath"] == f"/{folder}"


def test_a_patchs_volume_is_refused_too_but_not_in_a_container_of_another_image(tmp_path):
    def patch(container):
        pod = {"spec": {"containers": [container | {"volumeMounts": [{"name": "a", "mountPath": "/workspace/"}]}]}}
        (tmp_path / "patch.yaml").write_text(json.dumps({"spec": {"headGroupSpec": {"template": pod}}}))
        return "--patch=patch.yaml"

    assert "would hide the project's code" in refusal("raycluster", "--image=a", patch({"name": "ray-head"}))
    head = manifest_object("raycluster", patch({"name": "sync", "image": "other"}))["spec"]["headGroupSpec"]
    assert len(head["template"]["spec"]["containers"]) == 2


@pytest.mark.parametrize("options", ["", "--subnet=subnet-0123abcd", "--instance-type=p5.48xlarge", "--spot"])
def test_ray_up_never_leaves_the_security_group_to_ray(options):
    """For a machine that names none, Ray makes a group that admits ssh from 0.0.0.0/0."""
    for machine in manifest_object("ray-up", *options.split())["available_node_types"].values():
        config = machine["node_config"]
        groups = [each["Groups"] for each in config.get("NetworkInterfaces", [])] or [config.get("SecurityGroupIds")]
        assert all(groups)


def test_ray_up_names_the_groups_that_it_leaves_out(tmp_path, capsys):
    write_files(tmp_path, {"pyproject.toml": "[tool.rayflake.manifest.worker-groups.loaders]\nworkers = 1\n"})
    manifest_object("ray-up")
    assert "`worker-groups` are for Kubernetes" in capsys.readouterr().err
