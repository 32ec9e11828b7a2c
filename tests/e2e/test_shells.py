"""`nix develop`, and the packages that run on the host."""

from support.nix import ROOT, copy_of, nix_build
from support.podman import run_in
from support.process import run

VERSIONS = "import platform, ray, torch; print(platform.python_version(), ray.__version__, torch.ones(3).sum().item())"


def test_the_dev_shell_has_the_images_python_ray_and_torch(eks_image, ec2_image):
    # Importing Ray must have no route out either.
    in_shell = run(
        "nix", "develop", f"{ROOT}#", "--command", "unshare", "--net", "python", "-c", VERSIONS, timeout=1800
    ).stdout
    assert in_shell.endswith(" 3.0\n")
    assert in_shell == run_in(eks_image, "python", "-c", VERSIONS).stdout
    assert in_shell == run_in(ec2_image, "python", "-c", VERSIONS).stdout


def test_the_tools_shell_has_poetry_no_torch_and_the_checkouts_own_code(tmp_path):
    checkout = copy_of(ROOT, tmp_path / "checkout")
    script = """
        poetry --version
        python -c 'import importlib.util; print(importlib.util.find_spec("torch"))'
        echo 'VERSION = "edited"' >>python/rayflake_core/command_line.py
        env rayflake --version  # As a script or `nix develop --command` finds it
    """
    lines = run("nix", "develop", ".#tools", "--command", "bash", "-ec", script, cwd=checkout).stdout.splitlines()
    assert lines[0].startswith("Poetry (version 2.")
    assert lines[1:] == ["None", "rayflake edited"]


def test_the_packaged_cli_makes_a_project(tmp_path):
    run(nix_build("rayflake") / "bin/rayflake", "init", tmp_path / "new", env={"PATH": "/usr/bin"})
    assert (tmp_path / "new/poetry.lock").read_bytes() == (ROOT / "template/poetry.lock").read_bytes()
