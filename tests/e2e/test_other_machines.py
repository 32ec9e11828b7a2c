"""Under a Nix daemon, as another user and with other Nix versions, the image is the same bit for bit."""

import os
import secrets
import shutil
import sys
import tempfile
import tomllib
from pathlib import Path

import pytest

from support.nix import ROOT, build_project, copy_of, nix_build
from support.other_machine import run_as_another_user, unpack_newer_nix
from support.process import run
from support.projects import manifest_digest, small_project


@pytest.fixture
def scratch():
    """Unlike pytest's own folders, other users may enter it."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        (Path(folder) / "machine/home").mkdir(parents=True)
        yield Path(folder)


def test_nix_2_8_under_a_daemon(scratch):
    build_project(small_project(scratch / "warm"))
    # A new variable makes the daemon build the source package afresh.
    project = small_project(scratch / "here", f'source.docopt.environment.NEW = "{secrets.token_hex()}"')
    copy_of(project, scratch / "machine/home/project")
    result = run_as_another_user(
        scratch / "machine", "rayflake build project", python=sys.executable, empty_store=False
    )
    assert "docopt-0.6.2-wheel" in result.stderr
    assert result.stdout == f"small@{manifest_digest(build_project(project))}\n"


def test_a_current_nix_with_an_empty_store_in_another_folder_time_zone_and_umask(scratch):
    nix_commands = unpack_newer_nix(scratch / "newer-nix", "trixie")
    # The tests' own Python is in the store, which this machine lacks.
    venv = scratch / "venv"
    run("/usr/bin/python3.11", "-m", "venv", venv)
    run(
        venv / "bin/pip",
        "install",
        "--no-compile",
        *tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"],
        env={name: value for name, value in os.environ.items() if name != "PYTHONPATH"},
    )
    project = small_project(scratch / "here")
    copy_of(project, scratch / "machine/home/ein Örtchen")
    script = """
        nix --version
        taskset -pc 0 $$ >/dev/null
        rayflake build ein*
        RAYFLAKE_PYTHON=$CLI_PYTHON /mnt/flake/bootstrap nix eval --raw /mnt/flake#eks-image
    """
    result = run_as_another_user(
        scratch / "machine", script, python=venv / "bin/python", empty_store=True, nix_commands=nix_commands
    )
    version, reference, stock_image = result.stdout.splitlines()
    assert int(version.split(".")[1]) >= 26
    assert reference == f"small@{manifest_digest(build_project(project))}"
    assert stock_image == run("nix", "eval", "--raw", f"{ROOT}#eks-image").stdout


@pytest.mark.slow
def test_the_whole_image_has_one_digest_in_two_stores(tmp_path):
    store = tmp_path / "store"
    environment = os.environ | {"NIX_REMOTE": f"local?root={store}", "TZ": "Asia/Kathmandu"}
    flake = copy_of(ROOT, tmp_path / "elsewhere")
    command = ["./bootstrap", "nix", "build", "--cores", "1", ".#eks-image.oci"]
    try:
        run(*command, cwd=flake, env=environment, umask=0o077, timeout=3600)
        second = store / (flake / "result").readlink().relative_to("/")
        assert manifest_digest(second) == manifest_digest(nix_build("eks-image.oci"))
    finally:
        shutil.rmtree(store)
