"""What a change rebuilds, shown by derivation paths. Nothing is built here."""

import re

import pytest

from rayflake.plan.renew_stock import stock_plans
from support.nix import ROOT, copy_of
from support.process import run
from support.projects import write_files

# These follow from every layer.
SUMMING_UP = ("audit", "image-eks.json")


def derivations(flake):
    image = run("nix", "eval", "--raw", f"{flake}#eks-image.drvPath").stdout
    return {path for path in run("nix-store", "--query", "--requisites", image).stdout.split() if path.endswith(".drv")}


@pytest.fixture(scope="module")
def stock():
    return derivations(ROOT)


def rebuilt(flake, stock):
    return {re.sub(r"^[^-]*-|\.drv$", "", path) for path in derivations(flake) - stock}


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def test_the_docs_the_tests_and_stray_bytecode_rebuild_nothing(stock, tmp_path):
    flake = copy_of(ROOT, tmp_path / "flake")
    for name in ("README.md", "docs/architecture.md", "tests/sanity/conftest.py", "tests/e2e/conftest.py"):
        append(flake / name, "# edited\n")
    for package in ("rayflake", "rayflake_builders", "rayflake_core", "rayflake_make", "rayflake_node"):
        (flake / "python" / package / "__pycache__").mkdir()
        append(flake / "python" / package / "__pycache__/stray.pyc", "x")
    assert rebuilt(flake, stock) == set()


@pytest.mark.parametrize(
    ("module", "layers"),
    [
        ("rayflake/cli/build.py", set()),
        ("rayflake/plan/planner.py", set()),
        ("rayflake/deploy/pods.py", set()),
        ("rayflake_node/doctor/report.py", {"layer-rayflake", "layer-inventory", *SUMMING_UP}),
    ],
)
def test_only_the_commands_that_run_in_an_image_rebuild_a_layer(module, layers, stock, tmp_path):
    flake = copy_of(ROOT, tmp_path / "flake")
    append(flake / "python" / module, "# edited\n")
    assert rebuilt(flake, stock) == layers


def test_the_layer_builder_downloads_and_compiles_nothing_again(stock, tmp_path):
    flake = copy_of(ROOT, tmp_path / "flake")
    append(flake / "python/rayflake_make/layers/wheels.py", "# edited\n")
    names = rebuilt(flake, stock)
    assert "layer-torch" in names
    assert {name for name in names if not name.startswith("layer-")} == set(SUMMING_UP)
    assert "layer-glibc" not in names


def test_another_ray_rebuilds_its_own_layer_and_the_inventory(stock, tmp_path):
    flake = copy_of(ROOT, tmp_path / "flake")
    lock = (flake / "poetry.lock").read_text()
    version = re.search(r'name = "ray"\nversion = "(.*)"', lock)[1]
    lock = lock.replace(f'"ray"\nversion = "{version}"', '"ray"\nversion = "2.999"')
    (flake / "poetry.lock").write_text(lock.replace(f"ray-{version}-", "ray-2.999-"))
    write_files(flake / "plans", stock_plans(flake))
    names = {name for name in rebuilt(flake, stock) if not name.endswith(".whl")}
    assert names == {
        "layer-ray",
        "layer-inventory",
        "layer-loader",
        *SUMMING_UP,
    }
