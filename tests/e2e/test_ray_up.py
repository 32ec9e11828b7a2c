"""`rayflake manifest ray-up`, checked by the image's own Ray and by botocore's model of EC2. No machine is bought."""

import json
import re
import secrets

import pytest
import yaml

from support.manifests import manifest_text
from support.nix import ROOT
from support.podman import run_in

IMAGE = "123456789012.dkr.ecr.eu-west-1.amazonaws.com/rayflake:1.0-efa"
ACCOUNT = ("--subnet=subnet-0123abcd", "--security-group=sg-0123abcd", "--instance-profile=ray", "--ami=ami-0123abcd")
VARIANTS = [
    (),
    ("--instance-type=g5.xlarge", "--workers=0", "--max-workers=4", "--json-logs"),
    ("--instance-type=p5.48xlarge",),
    ("--instance-type=p6-b300.48xlarge", *ACCOUNT, "--capacity-block=cr-0123456789abcdef0"),
    ("--instance-type=g7.48xlarge", "--gpus=0", *ACCOUNT, "--capacity-reservation=cr-0123456789abcdef0"),
]
TWO_WORKERS_WITH_EFA = (f"--image={IMAGE}", "--instance-type=g5.8xlarge", "--workers=2", "--max-workers=4")
# Prints each configuration as `ray up` completes it, or why it was refused.
JUDGE = """
import json, sys
import botocore.session, botocore.validate
from ray.autoscaler._private.util import prepare_config, validate_config

launch = botocore.session.get_session().get_service_model("ec2").operation_model("RunInstances").input_shape
for config in json.load(sys.stdin):
    try:
        config = prepare_config(config)
        validate_config(config)
        for node in config["available_node_types"].values():
            request = {key: value for key, value in node["node_config"].items() if key != "SubnetIds"}
            botocore.validate.validate_parameters(request | {"MinCount": 1, "MaxCount": 1}, launch)
        print(json.dumps(config))
    except Exception as error:
        print(json.dumps({"refused": str(error)}))
"""


def test_ray_and_ec2_accept_the_configuration(ec2_image):
    texts = [manifest_text("ray-up", f"--image={IMAGE}", *options) for options in VARIANTS]
    spoiled = [texts[0].replace("container_name", "containerName"), texts[2].replace("DeviceIndex", "Slot")]
    configs = json.dumps([yaml.safe_load(text) for text in texts + spoiled])
    output = run_in(ec2_image, "python", "-c", JUDGE, options=["--interactive"], input=configs).stdout
    *completed, for_ray, for_ec2 = map(json.loads, output.splitlines())

    assert [config.get("refused") for config in completed] == [None] * len(VARIANTS)
    for config in completed:
        assert "pip install" not in json.dumps(config)
        assert set(config["available_node_types"]) == {"head", "workers"}
    assert "refused" in for_ray
    assert "Slot" in for_ec2["refused"]


def launch(image, text):
    """What `ray up` does where the first worker is healthy and the second fails the doctor."""
    options = [f"--volume={ROOT / 'tests/support/ray_up'}:/trial:ro", "--env=PYTHONPATH=/trial", "--interactive"]
    options.append(f"--env=RAY_AUTH_TOKEN={secrets.token_hex()}")
    return json.loads(run_in(image, "python", "/trial/trial.py", options=options, input=text).stdout.splitlines()[-1])


def test_a_worker_that_fails_the_doctor_is_the_last_one_bought(ec2_image):
    outcome = launch(ec2_image, manifest_text("ray-up", *TWO_WORKERS_WITH_EFA))
    assert (outcome["bought"], outcome["running"]) == (["i-0", "i-1", "i-2"], ["i-0", "i-1"])
    assert "rayflake: the worker i-2 failed to start" in outcome["log"]
    assert re.search(r"^fail +efa ", outcome["log"], re.MULTILINE)
    assert [labels["ray.io/node-group"] for labels in outcome["worker_labels"]] == ["workers"]
    assert outcome["usage_stats"] == "0"


@pytest.mark.slow
def test_ray_by_itself_goes_on_buying(ec2_image):
    config = yaml.safe_load(manifest_text("ray-up", *TWO_WORKERS_WITH_EFA))
    del config["head_start_ray_commands"][-1]  # The guard.
    assert "i-3" in launch(ec2_image, yaml.safe_dump(config))["bought"]
