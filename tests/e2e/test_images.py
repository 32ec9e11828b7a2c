"""The stock images in podman and in a registry."""

import json
import shutil
import time

import pytest

from support.documented import commands
from support.nix import ROOT, nix_build
from support.podman import RUN_OPTIONS, podman, run_in
from support.process import run
from support.projects import layers_of, manifest_digest
from support.registry import running_registry

pytestmark = pytest.mark.stock


@pytest.mark.parametrize("kind", ["eks", "ec2"])
def test_the_quickstart_trains_as_the_default_user(kind, request):
    image = request.getfixturevalue(f"{kind}_image")
    options = ["--shm-size=1g", f"--volume={ROOT}/examples:/examples:ro", "--env=RAY_DEDUP_LOGS=0"]
    output = run_in(image, "bash", "-c", "id -un && python /examples/quickstart/train.py", options=options).stdout
    assert output.startswith("ray\n")
    for rank in (0, 1):
        assert f"worker {rank}, epoch 2: y = 3.00x + 1.00" in output


def test_the_result_is_nix2containers_json_and_the_layout_matches_it():
    image = json.loads(nix_build("eks-image").read_bytes())
    layers = layers_of(nix_build("eks-image.oci")).values()
    assert (image["version"], image["arch"]) == (1, "amd64")
    assert [layer["digest"] for layer in image["layers"]] == [layer["digest"] for layer in layers]
    assert {layer["mediaType"] for layer in layers} == {"application/vnd.oci.image.layer.v1.tar+zstd"}


def test_two_layers_alone_have_the_long_window_that_is_slow_to_unpack():
    oci = nix_build("eks-image.oci")

    def window_bits(layer):
        """The sixth byte of a zstd frame describes its window."""
        with (oci / "blobs" / layer["digest"].replace(":", "/")).open("rb") as blob:
            return 10 + (blob.read(6)[5] >> 3)

    windows = {name: window_bits(layer) for name, layer in layers_of(oci).items()}
    assert {name: bits for name, bits in windows.items() if bits > 23} == {"cuda": 27, "cusolver": 27}


def test_eks_and_ec2_differ_in_the_last_layer_alone():
    eks, ec2 = (list(layers_of(nix_build(f"{kind}-image.oci")).values()) for kind in ("eks", "ec2"))
    assert eks[:-1] == ec2[:-1]
    assert eks[-1] != ec2[-1]


@pytest.fixture
def own_registry(tmp_path):
    """The shared one would keep the image's 3.5 GB until the run ends."""
    with running_registry(tmp_path) as address:
        yield address
    shutil.rmtree(tmp_path)


def test_a_registry_gives_back_the_same_image(own_registry, tmp_path):
    name, digest = f"{own_registry}/round-trip", manifest_digest(nix_build("eks-image.oci"))
    run("nix", "run", f"{ROOT}#eks-image.copyTo", "--", "--dest-tls-verify=false", f"docker://{name}:1")
    # podman would skip the layers that it has, so skopeo pulls and checks every one.
    pulled = tmp_path / "pulled"
    run("skopeo", "--insecure-policy", "copy", "--src-tls-verify=false", f"docker://{name}:1", f"oci:{pulled}")
    assert manifest_digest(pulled) == digest
    shutil.rmtree(pulled)
    podman("pull", "--tls-verify=false", f"{name}@{digest}")
    assert "version 2." in run_in(f"{name}@{digest}", "ray", "--version").stdout


def test_the_ec2_entrypoint_passes_arguments_and_exit_codes(ec2_image):
    arguments = ["two words", "", "$HOME", "*", "-x"]
    script = "import json, sys; print(json.dumps(sys.argv[1:])); sys.exit(42)"
    result = run_in(ec2_image, "python", "-c", script, *arguments, check=False)
    assert (json.loads(result.stdout), result.returncode) == (arguments, 42)


@pytest.fixture
def start_ec2(ec2_image):
    containers = []

    def start(*command):
        containers.append(podman("run", "-d", "--network=none", *RUN_OPTIONS, ec2_image, *command).stdout.strip())
        return containers[-1]

    yield start
    podman("rm", "--force", "--time=0", *containers)


def test_the_ec2_entrypoint_passes_signals(start_ec2):
    container = start_ec2("bash", "-c", "trap 'exit 7' USR1; touch /tmp/ready; sleep 60 & wait")
    podman("exec", container, "bash", "-c", "until [ -e /tmp/ready ]; do sleep 0.1; done", timeout=60)
    podman("kill", "--signal=USR1", container)
    assert podman("wait", container).stdout.strip() == "7"


def test_with_no_command_the_ec2_entrypoint_waits_reaps_and_stops(start_ec2):
    container = start_ec2()
    podman("exec", container, "bash", "-c", "sleep 0.2 & disown")
    time.sleep(1)
    assert "Z" not in podman("exec", container, "ps", "-eo", "state=").stdout
    podman("kill", "--signal=TERM", container)
    assert podman("wait", container).stdout.strip() == "143"


@pytest.mark.slow
def test_deepspeed_compiles_its_asynchronous_io_and_swaps_a_tensor(eks_image, tmp_path):
    script = """
import torch
from deepspeed.ops.op_builder import AsyncIOBuilder
handle = AsyncIOBuilder().load().aio_handle()
written, read = (handle.new_cpu_locked_tensor(2**18, torch.empty(0)) for _ in range(2))
handle.sync_pwrite(written.normal_(), "/swap/tensor")
handle.sync_pread(read.zero_(), "/swap/tensor")
print("equal:", torch.equal(written, read))
"""
    # The I/O is direct, which not every file system of a container allows.
    tmp_path.chmod(0o777)
    [write_profile] = commands("docs/guides/troubleshoot.md", "sed ")
    run("sh", "-c", write_profile, cwd=tmp_path)
    options = [f"--volume={tmp_path}:/swap", f"--security-opt=seccomp={tmp_path}/seccomp.json"]
    assert "equal: True" in run_in(eks_image, "python", "-c", script, options=options).stdout
