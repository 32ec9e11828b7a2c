"""The commands of the pages on deploying, as far as they run without a cluster. tests/e2e runs more of them."""

import email
import json
import re
import tomllib

import pytest
import yaml

from support.documented import DEPLOYMENT_PAGES, ROOT, blocks, commands, manifest_arguments
from support.manifests import manifest_object, manifest_text
from support.process import run


@pytest.mark.parametrize("arguments", manifest_arguments(), ids=" ".join)
def test_a_manifest_demands_efa_only_of_an_efa_image(arguments):
    text = manifest_text(*arguments)
    assert ("gpu,efa" in text) == arguments[arguments.index("--image") + 1].endswith("-efa")


@pytest.mark.parametrize("page", DEPLOYMENT_PAGES)
def test_the_shell_can_read_every_block(page):
    assert run("bash", "-n", input="".join(blocks(page, "sh"))).stderr == ""


def test_tofu_is_given_every_variable_that_it_needs_and_no_other():
    folders = [line.split()[1] for line in commands("docs/guides/machines.md", "cd examples/machines/")]
    assert len(folders) == 2
    for folder, apply in zip(folders, commands("docs/guides/machines.md", "tofu apply"), strict=True):
        text = (ROOT / folder / "variables.tf").read_text()
        declared = dict(re.findall(r'^variable "(\w+)" \{(.*?)^\}', text, re.MULTILINE | re.DOTALL))
        needed = {name for name, body in declared.items() if not re.search(r"^  default +=", body, re.MULTILINE)}
        assert needed <= set(re.findall(r"-var (\w+)=", apply)) <= set(declared)


def test_karpenter_is_given_the_interfaces_that_ray_up_gives_a_p6_b300():
    [script] = (each for each in blocks("docs/guides/nodes.md", "sh") if "ec2nodeclass" in each)
    patch = json.loads(run("bash", "-ec", 'kubectl() { echo "${@: -1}"; }\n' + script).stdout)
    config = manifest_object("ray-up", "--instance-type=p6-b300.48xlarge")
    assert patch["spec"]["networkInterfaces"] == [
        {key[0].lower() + key[1:]: each[key] for key in ("NetworkCardIndex", "DeviceIndex", "InterfaceType")}
        for each in config["available_node_types"]["workers"]["node_config"]["NetworkInterfaces"]
    ]


def test_the_user_data_for_lazy_loading_replaces_the_parallel_pull(tmp_path):
    [text] = blocks("docs/guides/nodes.md", "mime")
    node_config, script = (part.get_payload() for part in email.message_from_string(text).get_payload())
    assert yaml.safe_load(node_config)["spec"]["featureGates"] == {"FastImagePull": True}
    # The node's file and its systemd have stand-ins.
    config = tmp_path / "config.toml"
    run("bash", "-ec", "systemctl() { :; }\n" + script.replace("/etc/soci-snapshotter-grpc/config.toml", str(config)))
    settings = tomllib.loads(config.read_text())
    assert settings["prefetch"]["enable"] and settings["cri_keychain"]["enable_keychain"]
    assert "pull_modes" not in settings


def test_the_settings_for_containerd_keep_its_transfer_service_in_use():
    [text] = blocks("docs/guides/nodes.md", "yaml")
    plugins = tomllib.loads(yaml.safe_load(text)["spec"]["containerd"]["config"])["plugins"]
    assert plugins["io.containerd.cri.v1.images"] == {"discard_unpacked_layers": False}
    assert plugins["io.containerd.transfer.v1.local"]["max_concurrent_unpacks"] > 1
