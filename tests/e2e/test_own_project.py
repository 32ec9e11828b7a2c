"""A user's own project, from an installed CLI to a running image."""

import re
import shutil

import pytest

from rayflake.registry.image import open_image, path_of
from support.caches import cache_home_without
from support.nix import FIXTURES, ROOT, copy_of, nix_build, rebuild
from support.podman import load, loaded, run_in
from support.process import run
from support.projects import changed_layers, layers_of, manifest_digest, rayflake

pytestmark = pytest.mark.stock


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    """The variables for a cache that ends with this file: the stock wheels and their layers take 6 GB."""
    home = cache_home_without(tmp_path_factory.mktemp("cache"), "mixed-")
    yield {"XDG_CACHE_HOME": str(home)}
    shutil.rmtree(home)


@pytest.fixture(scope="module")
def project(cli, cache, tmp_path_factory):
    """A new project with one more package, built into ./out."""
    parent = tmp_path_factory.mktemp("projects")
    nix_build("eks-image")
    cli.shell("rayflake init 'Mön projet' && cd 'Mön projet' && poetry add inflection", parent)
    folder = parent / "Mön projet"
    (folder / "data").mkdir()
    with (folder / "data/corpus.bin").open("wb") as sparse:
        sparse.truncate(50 * 2**30)
    reference = cli.shell("rayflake build --to oci:out", folder, cache).stdout
    assert reference == f"mon-projet@{manifest_digest(folder / 'out')}\n"
    yield folder
    shutil.rmtree(folder)


def test_one_more_package_costs_a_few_small_layers_and_imports(project):
    stock = nix_build("eks-image.oci")
    changed = changed_layers(stock, project / "out")
    assert {re.sub(r"-\d$", "", name) for name in changed} == {"pure", "code", "inventory"}
    assert sum(layers_of(project / "out")[name]["size"] for name in changed) < 20e6
    script = "import inflection, os; print(inflection.pluralize('ray'), sorted(os.listdir()))"
    files = ["poetry.lock", "pyproject.toml", "rayflake.lock", "train.py"]
    with loaded(project / "out", "localhost/rayflake-test:own") as image:
        assert run_in(image, "python", "-c", script).stdout == f"rays {files}\n"


def test_the_cli_from_a_git_url_builds_the_same_image(project, cli, cache, tmp_path):
    # Beside the environment, which other tests are using.
    cli.shell(f"pip install -q --no-deps --target {tmp_path} git+file://{cli.repository}", project)
    built = cli.shell(f"{tmp_path}/bin/rayflake build", project, cache | {"PYTHONPATH": str(tmp_path)})
    assert built.stdout == f"mon-projet@{manifest_digest(project / 'out')}\n"


def test_the_flake_builds_from_a_git_url_in_another_folder(cli, tmp_path):
    run("nix", "build", f"git+file://{cli.repository}#eks-image", cwd=tmp_path, timeout=3600)
    assert (tmp_path / "result").resolve() == nix_build("eks-image")


def test_another_flake_uses_the_template_and_the_library(cli, tmp_path):
    run("nix", "flake", "init", "--template", f"git+file://{cli.repository}", cwd=tmp_path)
    (tmp_path / "flake.nix").write_text(f"""{{
      inputs.rayflake.url = "git+file://{cli.repository}";
      outputs = {{ self, rayflake }}: {{
        image = rayflake.lib.mkImage {{ projectDir = ./.; image = "ec2"; tag = "v2"; }};
        env = rayflake.lib.mkPoetryEnv {{ projectDir = ./.; }};
      }};
    }}""")
    assert run("nix", "eval", "--raw", f"{tmp_path}#image.imageTag").stdout == "v2"
    assert changed_layers(nix_build("ec2-image.oci"), nix_build("image.oci", tmp_path)) == {"code", "inventory"}
    paths = [run("nix", "eval", "--raw", name).stdout for name in (f"{tmp_path}#env", f"{ROOT}#python-env")]
    assert paths[0] == paths[1]


@pytest.mark.slow
def test_a_torch_cuda_extension_builds_from_source_bit_for_bit(tmp_path):
    project = tmp_path / "project"
    rayflake("init", project)
    copy_of(FIXTURES / "cuda-extension", project / "scale")
    with (project / "pyproject.toml").open("a") as file:
        file.write("""
            [tool.poetry.dependencies]
            scale = { path = "scale", python = "~3.13" }
            [tool.rayflake.source.scale]
            build-requires = ["torch", "ninja", "numpy"]
            cuda-architectures = ["8.0", "9.0"]
            jobs = 2
        """)
    text = (project / "pyproject.toml").read_text()
    (project / "pyproject.toml").write_text(text.replace("dependencies = [", 'dependencies = ["scale",', 1))
    rayflake("lock", project)
    rayflake("build", project, timeout=3600)

    image = load(project / ".rayflake/eks/oci", "localhost/rayflake-test:extension")
    script = """
import torch, scale
values = torch.ones(2)
torch.ops.scale.in_place(values, 3)
library = open(scale.__file__, "rb").read()
print(values.tolist(), b"sm_80" in library, b"sm_90" in library, b"/nix/store" in library)
"""
    assert run_in(image, "python", "-c", script).stdout == "[3.0, 3.0] True True False\n"
    rebuild(project, "eks", "scale-1.0-wheel")


@pytest.fixture
def released(cli, cache, tmp_path):
    """The layout of a project that the first release made. It builds with no warning and no change to its files."""
    project = copy_of(FIXTURES / "released/trainer", tmp_path / "trainer")
    before = {file.name: file.read_bytes() for file in project.iterdir()}
    assert "warning" not in cli.shell("rayflake lock --check && rayflake build", project, cache).stderr
    assert {name: (project / name).read_bytes() for name in before} == before
    return project / ".rayflake/eks/oci"


def test_a_project_that_the_first_release_made_builds_with_the_same_packages(released):
    image = open_image(str(released), released)
    # The driver's stub is rayflake's own addition to an image with nvcc, and no lock holds it.
    locked = (package for package in image.inventory["packages"] if package["name"] != "cuda-driver-dev_linux-64")
    listed = ["{type} {name} {version} {file} {sha256}".format(**package) for package in locked]
    assert listed == (FIXTURES / "released/trainer-packages.txt").read_text().splitlines()
    (code,) = (layer for layer in image.layers if layer.name == "code")
    assert [path_of(member.name) for member, _ in image.members(code) if member.isfile()] == ["/workspace/train.py"]


@pytest.mark.slow
def test_a_project_that_the_first_release_made_runs(released):
    """Its native packages differ from today's, so podman shares few layers, and needs 11 GB to load it."""
    with loaded(released, "localhost/rayflake-test:released") as image:
        assert run_in(image, "ls").stdout == "train.py\n"
