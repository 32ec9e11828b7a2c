"""./bootstrap on a machine that has Nix. .ci/run is what runs it on one that has none."""

import os
import shutil
import signal
import subprocess

from support.nix import ROOT, copy_of
from support.other_machine import unpack_newer_nix
from support.process import run
from support.projects import assert_refused, write_files

BOOTSTRAP = ROOT / "bootstrap"


def test_it_runs_the_command_in_the_callers_folder_and_passes_its_status(tmp_path):
    command = ["sh", "-c", 'pwd; echo "$1"; exit 3', "-", "two words"]
    result = run("nix", "run", f"{ROOT}#bootstrap", "--", *command, cwd=tmp_path, check=False)
    assert (result.stdout, result.returncode) == (f"{tmp_path}\ntwo words\n", 3)


def test_a_current_nix_is_told_that_the_app_needs_its_source(tmp_path):
    """From 2.35 on, Nix copies a flake to the store only for a string that says so."""
    nix = unpack_newer_nix(tmp_path / "nix", "trixie") / "nix"
    flake = write_files(
        copy_of(ROOT, tmp_path / "flake"), {"bootstrap": '#!/bin/sh\necho "a stand-in for bootstrap"\n'}
    )
    options = "--store", tmp_path / "store", "--extra-experimental-features", "nix-command flakes"
    program = f"path:{flake}#apps.x86_64-linux.bootstrap.program"
    assert run(nix, "eval", *options, program, "--apply", "builtins.hasContext", cwd=tmp_path).stdout == "true\n"
    for each in (nix, "nix"):
        assert (
            run(each, "run", *options, f"path:{flake}#bootstrap", cwd=tmp_path).stdout == "a stand-in for bootstrap\n"
        )


def test_it_leaves_a_configuration_alone_and_passes_its_settings_on(tmp_path):
    (tmp_path / "nix.conf").write_text("# mine\n")
    environment = os.environ | {"NIX_CONF_DIR": str(tmp_path), "NIX_USER_CONF_FILES": "", "NIX_CONFIG": "cores = 7"}
    result = run(BOOTSTRAP, "nix", "show-config", env=environment)
    assert {"sandbox-fallback = false", "cores = 7"} <= set(result.stdout.splitlines())
    assert "extra-experimental-features = nix-command flakes" in result.stderr
    assert (tmp_path / "nix.conf").read_text() == "# mine\n"


def test_with_no_apt_it_names_what_to_install(tmp_path):
    for program in ("dirname", "readlink", "uname", "id"):
        (tmp_path / program).symlink_to(shutil.which(program))
    assert_refused(run(BOOTSTRAP, env={"PATH": str(tmp_path)}, check=False), "nix-bin", "python3-pip", "Nix 2.8")


def test_a_store_without_the_seed_names_bootstrap_which_survives_being_killed(tmp_path):
    environment = os.environ | {"NIX_REMOTE": f"local?root={tmp_path}/store", "TMPDIR": str(tmp_path)}
    build = ["nix-build", "--no-out-link", ROOT / "nix", "--attr", "tools.libraries"]
    assert_refused(run(*build, env=environment, check=False), "run ./bootstrap")

    with subprocess.Popen(
        BOOTSTRAP, env=environment, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as first:
        assert any(line.startswith("Added to the Nix store") for line in first.stderr)
        os.killpg(first.pid, signal.SIGKILL)

    built = run(BOOTSTRAP, *build, env=environment).stdout.strip()
    assert (tmp_path / "store" / built.lstrip("/") / "installer").is_dir()
    run("nix-store", "--gc", env=environment)
    assert "putting the seed" not in run(BOOTSTRAP, env=environment).stderr
