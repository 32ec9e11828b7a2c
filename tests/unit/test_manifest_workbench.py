"""`rayflake manifest workbench`. tests/e2e/test_workbench.py runs the file."""

import pytest
import yaml

from rayflake.deploy.last_push import record_push
from rayflake.model.project import project_from
from support.manifests import manifest_text, refusal

IMAGE = "registry.example.com/trainer@sha256:" + "0f" * 32


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".rayflake").mkdir()
    record_push(project_from(tmp_path, {}), "eks", IMAGE, workbench=True)
    (tmp_path / "pyproject.toml").write_text("[tool.rayflake]\nworkbench = true\n")
    return tmp_path


def written(*options):
    """The StatefulSet's spec, its pod's and its container."""
    spec = yaml.safe_load(manifest_text("workbench", "--name=ada", *options))["spec"]
    pod = spec["template"]["spec"]
    return spec, pod, pod["containers"][0]


def test_the_token_comes_from_a_secret_that_must_exist():
    for options, secret in (((), "ada-workbench"), (["--token-secret=ours"], "ours")):
        _, _, container = written(*options)
        [token] = (each for each in container["env"] if each["name"] == "JUPYTER_TOKEN")
        assert token == {"name": "JUPYTER_TOKEN", "valueFrom": {"secretKeyRef": {"name": secret, "key": "token"}}}


@pytest.mark.parametrize(("user", "home"), [("ray", "/home/ray"), ("root", "/root"), ("4711", "/home/ray")])
def test_it_starts_in_a_home_that_is_a_claim(user, home):
    spec, _, container = written(f"--user={user}", "--home=gp3:100Gi")
    [claim] = spec["volumeClaimTemplates"]
    assert (claim["spec"]["storageClassName"], claim["spec"]["resources"]["requests"]) == ("gp3", {"storage": "100Gi"})
    assert {"name": claim["metadata"]["name"], "mountPath": home} in container["volumeMounts"]
    assert container["workingDir"] == home


def test_it_joins_only_a_named_cluster():
    _, pod, container = written("--cluster=dev")
    assert container["command"][-1] == "--join=dev-head-svc:6379"
    assert {"secretName": "dev", "optional": True} in [each.get("secret") for each in pod["volumes"]]
    assert written()[2]["command"][-1] == "/usr/bin/rayflake-workbench"


def test_of_the_table_it_takes_the_heads_size_and_not_the_workers(project):
    table = 'instance-type = "p5.48xlarge"\ncpus = 90\nqueue = "q"\nhead-memory = "12Gi"\nvolume = ["data:/data:ro"]'
    (project / "pyproject.toml").write_text(f"[tool.rayflake]\nworkbench = true\n[tool.rayflake.manifest]\n{table}")
    spec, pod, container = written()
    assert container["image"] == IMAGE
    assert container["resources"]["requests"] == {"cpu": 2, "memory": "12Gi"}
    assert pod["nodeSelector"] == {"kubernetes.io/arch": "amd64"}
    assert "/data" in [mount["mountPath"] for mount in container["volumeMounts"]]
    assert "kueue" not in str(spec)


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--env=JUPYTER_TOKEN=", "--token-secret"),
        ("--volume=mine:/home/ray", "another volume is mounted there"),
        ("--home=20", "--home '20' is not valid"),
        ("--cluster=Dev", "--cluster 'Dev' is not valid"),
        ("--gpus=1", "not for workbench"),
    ],
)
def test_a_mistake_is_refused(option, words):
    assert words in refusal("workbench", option)


def test_a_push_from_before_the_setting_is_refused(project):
    record_push(project_from(project, {}), "eks", IMAGE)
    assert "Set `workbench = true`" in refusal("workbench")
    assert written(f"--image={IMAGE}")[2]["image"] == IMAGE
