"""examples/attention, as a user's project. Nothing here launches a kernel."""

import json
import re
from pathlib import Path

import pytest

from support.documented import commands
from support.empty_store import layers_built, steps_in, with_empty_store
from support.nix import ROOT, build_expression, copy_of, nix_build, nix_string
from support.podman import load, podman, run_in
from support.projects import layers_of, rayflake
from support.sandbox import SCOPE

# flash-attn and Transformer Engine's extension are compiled.
pytestmark = pytest.mark.slow

SITE = "/usr/lib/python3.13/site-packages"
COMPILED = {"wheel-flash-attn", "wheel-transformer-engine-torch"}


@pytest.fixture(scope="module")
def project(cli, registry, tmp_path_factory):
    folder = copy_of(ROOT / "examples/attention", tmp_path_factory.mktemp("attention") / "project")
    # The README's other command needs a GPU.
    (typed,) = commands("examples/attention/README.md", "rayflake build")
    cli.shell(typed.replace("registry.example.com", registry), folder)
    return folder


@pytest.fixture(scope="module")
def image(project):
    reference = load(project / ".rayflake/eks/oci", "localhost/rayflake-test:attention")
    yield reference
    podman("rmi", reference)


def architectures(image, pattern):
    """That of each piece of machine code, by the cuobjdump that comes with Triton."""
    script = f"{SITE}/triton/backends/nvidia/bin/cuobjdump --list-elf {SITE}/{pattern}"
    return re.findall(r"\.(sm_\w+)\.cubin", run_in(image, "bash", "-c", script).stdout)


def test_flash_attn_has_the_chosen_kernels_for_the_chosen_architecture(image):
    assert architectures(image, "flash_attn_2_cuda.*.so") == ["sm_90"] * 12


def test_transformer_engines_own_wheel_has_that_architecture(image):
    assert "sm_90" in architectures(image, "transformer_engine/wheel_lib/libtransformer_engine.so")


def stand_in_driver():
    """NVIDIA's stub for linking, which has the driver's symbols and does nothing."""
    lock = nix_string(ROOT / "nix/pkgs/cuda-compilers/nvcc-13.2.lock")
    pins = f"condaPins (fromJSON (readFile (/. + {lock}))).packages"
    expression = f'conda.forUsr "driver-stub" [ ({pins}).packages.cuda-driver-dev_linux-64 ]'
    return next(Path(build_expression(SCOPE + expression).stdout.strip()).rglob("stubs/libcuda.so")).resolve()


def test_every_symbol_resolves(image):
    script = """
import flash_attn, transformer_engine.pytorch, transformer_engine_torch
print(flash_attn.flash_attn_interface.flash_attn_gpu.bwd.__name__, transformer_engine_torch.get_cudnn_version() > 90000)
"""
    # Transformer Engine asks for lazy binding, which would hide a missing function.
    options = ["--env=LD_BIND_NOW=1", f"--volume={stand_in_driver()}:/usr/local/nvidia/lib64/libcuda.so.1:ro"]
    assert run_in(image, "python", "-c", script, options=options).stdout == "bwd True\n"


def test_it_shares_the_stock_images_big_layers(project):
    stock, own = layers_of(nix_build("eks-image.oci")), layers_of(project / ".rayflake/eks/oci")
    shared = sum(layer["size"] for name, layer in stock.items() if own.get(name) == layer)
    assert shared > 0.97 * sum(layer["size"] for layer in stock.values())


def test_a_colleague_who_adds_a_package_compiles_nothing(project, cli, registry, tmp_path):
    rayflake("build", project, "--to", f"docker://{registry}/attention:1", timeout=1800)
    checkout = copy_of(project, tmp_path / "checkout")
    file = checkout / "pyproject.toml"
    file.write_text(file.read_text().replace("dependencies = [", 'dependencies = ["tabulate",', 1))
    rayflake("lock", checkout, timeout=1800)

    script = f"rayflake build --json --to docker://{registry}/attention:2"
    result, downloads = with_empty_store(cli, tmp_path / "machine", script, checkout)
    assert set(json.loads(result.stdout)["reusedLayers"]) >= COMPILED
    assert any(name.startswith("pure-") for name in layers_built(result.stderr))
    assert not [step for step in steps_in(result.stderr) if step.endswith("-wheel")]
    assert not [name for name in downloads if name.startswith(("flash", "torch", "transformer"))]
