"""./bootstrap on the machines that CI runs on. Each test has a /nix, an /etc/nix and a /run of its own."""

import os
import pty
import shutil

import pytest

from support.nix import FIXTURES, ROOT, build_project, copy_of
from support.process import run
from support.projects import assert_refused, manifest_digest

OWN_FOLDERS = "for each in nix etc/nix run; do mkdir -p $each /$each; mount --bind $each /$each; done"
# As a container runtime leaves it: part of /proc is covered, and root may not mount.
UNPRIVILEGED = "mount --bind /dev/null /proc/version; exec setpriv --bounding-set=-sys_admin"
ORDINARY = ("cat", "dirname", "env", "git", "grep", "mkdir", "mv", "readlink", "sed", "sh", "tee", "uname")


@pytest.fixture
def machine(tmp_path):
    """The flake is copied, since the tests may run from the store that a test covers."""
    copy_of(ROOT, tmp_path / "flake")
    yield tmp_path
    shutil.rmtree(tmp_path / "nix", ignore_errors=True)


def bootstrap(machine, *command, start="exec", program="flake/bootstrap", terminal=None, **variables):
    own = ("CI", "NIX_CONF", "NIX_REMOTE", "XDG_", "PYTHON", "RAYFLAKE_")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(own)}
    variables = {"HOME": machine, "PATH": "/usr/sbin:/usr/bin"} | variables
    script = ["unshare", "--mount", "/bin/sh", "-ec", f'PATH=/usr/bin; {OWN_FOLDERS}; {start} env "$@"', "-"]
    arguments = [*(f"{name}={value}" for name, value in variables.items()), program, *command]
    session = ["setsid", "--wait", *["--ctty"] * (terminal is not None)]
    return run(*session, *script, *arguments, cwd=machine, env=inherited, stdin=terminal, check=False, timeout=3600)


def build_unsandboxed(machine, expression):
    build = "nix-build", "--no-out-link", "--expr", f"with import ./flake/nix; {expression}"
    result = bootstrap(machine, *build, start=UNPRIVILEGED, NIX_CONFIG="sandbox = false")
    assert result.returncode == 0, result.stderr
    assert "warning: your Nix configuration has `sandbox = false`" in result.stderr
    return machine / result.stdout.strip().lstrip("/")


def test_an_unprivileged_container_is_told_of_its_choice_and_then_builds(machine):
    assert_refused(bootstrap(machine, start=UNPRIVILEGED), "sandbox cannot start", "NIX_CONFIG='sandbox = false'")
    assert build_unsandboxed(machine, "tools.libraries").joinpath("installer").is_dir()


@pytest.mark.slow
def test_wheels_give_the_same_digest_without_the_sandbox(machine):
    layout = build_unsandboxed(machine, "(api.mkImage { projectDir = ./flake/tests/fixtures/small; }).oci")
    assert manifest_digest(layout) == manifest_digest(build_project(FIXTURES / "small"))


def stand_ins(machine, **programs):
    """A PATH like that of a user other than root on Ubuntu 24.04. What would change the machine is only logged."""
    programs = {
        "id": '[ "$1" = -un ] && echo runner || echo 1001',
        "sudo": 'echo "$*" >>"$HOME/log"; case $1 in tee | mv) exec "$@" ;; esac',
        "apt-get": "exit 1",
        "apt-cache": 'case $2 in nix-bin) echo "  Candidate: 2.18.1+dfsg-1" ;; *) echo "  Candidate: 3.12.3-0" ;; esac',
        "unshare": "exit 1",
        "nix-build": "exit 1",
        "python3": '[ "$1" != -V ] || echo Python 3.12.3',
    } | {name.replace("_", "-"): script for name, script in programs.items()}
    folder = machine / "bin"
    folder.mkdir()
    (machine / "log").touch()
    for name in ORDINARY:
        (folder / name).symlink_to(f"/usr/bin/{name}")
    for name, script in programs.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    return folder


OLD_PYTHON = "echo Python 3.10.12"


@pytest.mark.parametrize(
    ("programs", "words"),
    [
        ({"nix": "echo 'nix (Nix) 2.6.0'"}, ["Nix 2.6.0 is installed", "2.8 or later"]),
        ({"apt_cache": "echo '  Candidate: 2.6.0+dfsg-3'"}, ["nix-bin is 2.6.0", "Nix's own installer"]),
        ({"apt_cache": "echo '  Candidate: (none)'"}, ["apt has no nix-bin"]),
        (
            {
                "nix": "echo 'nix (Nix) 2.30.1'",
                "python3": OLD_PYTHON,
                "apt_cache": "echo '  Candidate: 3.10.6-1~22.04'",
            },
            ["python3 is 3.10.6", "RAYFLAKE_PYTHON"],
        ),
    ],
)
def test_versions_that_are_too_old_are_named_before_anything_is_installed(machine, programs, words):
    assert_refused(bootstrap(machine, PATH=stand_ins(machine, unshare="true", **programs)), *words)
    assert set((machine / "log").read_text().splitlines()) <= {"apt-get update -qq"}
    assert list((machine / "etc/nix").iterdir()) == []


def test_a_newer_python_beside_python3_is_taken(machine):
    newer = {"python3.12": '[ "$1" = -V ] && echo Python 3.12.0 || echo "$*" >>"$HOME/log"'}
    path = stand_ins(machine, nix="echo 'nix (Nix) 2.30.1'", unshare="true", python3=OLD_PYTHON, **newer)
    assert bootstrap(machine, PATH=path).returncode == 0
    assert (machine / "log").read_text().endswith("rayflake_builders.seed.plant\n")


def test_a_user_who_is_denied_namespaces_gets_a_daemon(machine):
    (machine / "run/systemd/system").mkdir(parents=True)
    bootstrap(machine, PATH=stand_ins(machine))
    log = (machine / "log").read_text()
    for step in ("--force-confold nix-bin nix-setup-systemd", "--groups nix-users runner", "start nix-daemon.socket"):
        assert step in log
    assert {"sandbox = true", "build-users-group = nixbld"} <= set(
        (machine / "etc/nix/nix.conf").read_text().split("\n")
    )


def test_with_no_way_to_a_sandbox_nothing_is_installed_until_it_is_turned_off(machine):
    path = stand_ins(machine)
    assert_refused(bootstrap(machine, PATH=path), "run this as root", "sandbox = false")
    assert (machine / "log").read_text() == ""
    assert bootstrap(machine, PATH=path, NIX_CONFIG="sandbox = false").returncode == 0
    assert (machine / "log").read_text().endswith(" nix-bin\n")
    assert "sandbox" not in (machine / "etc/nix/nix.conf").read_text()


@pytest.mark.parametrize(
    ("typed", "variables", "asks", "installs"),
    [
        (b"y\n", {}, True, True),
        (b"\n", {}, True, False),
        (b"no\n", {"CI": "false"}, True, False),
        (b"\x04", {}, True, False),
        (b"no\n", {"CI": "true"}, False, True),
    ],
)
def test_on_a_terminal_sudo_is_used_only_after_a_yes(machine, typed, variables, asks, installs):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed)
    result = bootstrap(machine, PATH=stand_ins(machine, unshare="true"), terminal=terminal, **variables)
    os.write(terminal, b"the end")
    shown = b""
    while not shown.endswith(b"the end"):
        shown += os.read(keyboard, 4096)
    os.close(keyboard)
    os.close(terminal)
    assert (b"sudo to install, with apt-get: nix-bin" in shown) == asks
    assert ((machine / "log").read_text() != "", result.returncode) == (installs, int(not installs))


def test_with_no_terminal_the_cli_uses_sudo_only_in_ci(machine):
    # The stand-in for Python plants no seed.
    script = "-c", "import sys; from rayflake.image import nix; sys.executable = 'python3'; nix.bootstrap()"
    cli = {"program": "/usr/bin/python3", "PATH": stand_ins(machine, unshare="true"), "PYTHONPATH": "flake/python"}
    refused = bootstrap(machine, *script, **cli)
    assert "no terminal to ask on" in refused.stderr
    assert (machine / "log").read_text() == ""
    assert bootstrap(machine, *script, **cli, CI="true").returncode == 0
    assert (machine / "log").read_text().endswith(" nix-bin\n")


def test_determinate_nix_needs_no_setting(machine):
    nix = """case $1 in
        --version) echo 'nix (Determinate Nix 3.6.1) 2.29.0' ;;
        eval) echo true ;;
        *) printf 'experimental-features = \\nsandbox = true\\n' ;;
    esac"""
    result = bootstrap(machine, PATH=stand_ins(machine, nix=nix), NIX_REMOTE="daemon")
    assert (result.returncode, result.stderr) == (0, "")
