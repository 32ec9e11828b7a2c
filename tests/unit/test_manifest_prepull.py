import pytest
import yaml

from rayflake.cli import main
from support.manifests import manifest_text

IMAGE = "registry.example.com/ml/rayflake:1.0-efa"


def daemon_set(*options):
    return yaml.safe_load(manifest_text("prepull", f"--image={IMAGE}", *options))


def pod(*options):
    return daemon_set(*options)["spec"]["template"]["spec"]


def ray_worker(*options):
    cluster = yaml.safe_load(manifest_text("raycluster", f"--image={IMAGE}", *options))
    return cluster["spec"]["workerGroupSpecs"][0]["template"]


@pytest.mark.parametrize("options", [["--instance-type=P5.48xlarge"], ["--instance-type=p4d.24xlarge", "--user=7:8"]])
def test_it_goes_where_the_workers_go_and_is_as_restricted(options):
    puller, worker = pod(*options), ray_worker(*options)["spec"]
    for key in ("nodeSelector", "tolerations", "securityContext"):
        assert puller[key] == worker[key]
    for key in ("image", "securityContext"):
        assert puller["containers"][0][key] == worker["containers"][0][key]


def test_without_a_type_it_goes_to_every_x86_node():
    assert pod()["nodeSelector"] == {"kubernetes.io/arch": "amd64"}
    assert {each["key"] for each in pod()["tolerations"]} == {"nvidia.com/gpu", "vpc.amazonaws.com/efa"}


def test_it_takes_next_to_nothing_and_sees_no_gpu():
    [container] = pod("--instance-type=p5.48xlarge")["containers"]
    assert container["resources"] == {"requests": {"cpu": "1m", "memory": "16Mi"}, "limits": {"memory": "64Mi"}}
    assert container["env"] == [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}]


def test_it_neither_passes_for_a_ray_pod_nor_keeps_a_node_alive():
    spec = daemon_set("--name=tune")["spec"]
    metadata = spec["template"]["metadata"]
    assert metadata == {"labels": spec["selector"]["matchLabels"]}
    assert not metadata["labels"].items() & ray_worker("--name=tune")["metadata"]["labels"].items()


def test_a_service_account_lends_its_pull_secrets_but_not_its_token():
    spec = pod("--service-account=puller")
    assert (spec["serviceAccountName"], spec["automountServiceAccountToken"]) == ("puller", False)


@pytest.mark.parametrize(("name", "doubted"), [("p5.48xlarge", False), ("p5.48xlarg", True), ("a3-highgpu-8g", True)])
def test_a_type_that_the_table_lacks_is_taken_with_a_warning(name, doubted, capsys):
    assert pod(f"--instance-type={name}")["nodeSelector"]["node.kubernetes.io/instance-type"] == name
    assert ("check its spelling" in capsys.readouterr().err) == doubted


@pytest.mark.parametrize(
    "option",
    [
        *("--workers=2", "--max-workers=2", "--gpus=0", "--efa=0", "--cpus=1", "--memory=1Gi", "--json-logs"),
        *("--volume=a:/a", "--env-from-secret=a", "--pod-monitor", "--loki-url=http://a", "--entrypoint=a", "--ami=a"),
    ],
)
def test_a_flag_for_ray_is_refused(option, capsys):
    assert main(["manifest", "prepull", f"--image={IMAGE}", option]) == 1
    error = capsys.readouterr().err
    assert error.startswith(f"rayflake: {option.partition('=')[0]} is for ")
    assert "not for prepull" in error
