"""What `rayflake run` makes of its arguments. tests/e2e/test_run.py runs the containers."""

import argparse
import csv
import io
import os
import socket
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayflake.cli import main
from rayflake.cli.run import add_arguments, container_for
from rayflake.model.project import load_project
from rayflake.run.additions import Mount, Port, parse_port, parse_variable, parse_volume
from rayflake.run.engine import Podman
from rayflake.run.identity import Identity
from rayflake.run.workbench import address_of
from rayflake_core.errors import UserError

quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)
ports = st.integers(1, 65535)
names = st.text("ab ,:=\"'é$", min_size=1, max_size=8).filter(lambda name: not name.endswith(":"))


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "pyproject.toml").write_text("[tool.rayflake]\nworkbench = true\n")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def container(*words):
    parser = argparse.ArgumentParser()
    add_arguments(parser)
    return container_for(load_project(Path()), parser.parse_args(words))


@quick
@given(ports, ports, st.ip_addresses())
def test_a_port_is_on_the_loopback_unless_it_has_an_address(outer, inner, address):
    assert str(parse_port(f"{inner}")) == f"127.0.0.1:{inner}:{inner}"
    assert str(parse_port(f"{outer}:{inner}")) == f"127.0.0.1:{outer}:{inner}"
    written = f"[{address}]" if address.version == 6 else str(address)
    assert parse_port(f"{written}:{outer}:{inner}") == Port(outer, inner, written)


@quick
@given(names, names, st.sampled_from(["", ":ro", ":rw"]))
def test_a_volume_s_paths_reach_the_engine_as_they_are(tmp_path_factory, source, target, mode):
    folder = tmp_path_factory.getbasetemp().resolve() / "volumes" / source
    folder.mkdir(parents=True, exist_ok=True)
    mount = parse_volume(f"{folder}:/{target}{mode}")
    (fields,) = csv.reader(io.StringIO(mount.option.removeprefix("--mount=")))
    assert fields == ["type=bind", f"source={folder}", f"target=/{target}", *["readonly"] * (mode == ":ro")]
    assert parse_volume(f"{folder}{mode}") == Mount(folder, str(folder), mode == ":ro")


@quick
@given(st.text("0189:/.[]~=ro \n²", max_size=12))
def test_any_text_is_taken_or_refused_by_its_flag_s_name(text):
    for flag, parse in {"--publish": parse_port, "--volume": parse_volume, "--env": parse_variable}.items():
        try:
            assert parse(text)
        except UserError as error:
            assert str(error).startswith(flag)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("-p 65536", "from 1 to 65535"),
        ("-p 1.2.3:80:80", "ADDRESS:HOST_PORT:PORT"),
        ("-p 80 --no-network", "needs a network"),
        ("-v absent:/data", "absent does not exist"),
        ("-v .:data", "A target starts with a slash"),
        ("-v .://workspace/", "would hide the project"),
        ("-v .:/data:ro,z", "only `:ro`"),
        ("-v .:/data:cached", "only `:ro`"),
        ("-v :/data", "names no folder"),
        ("-e A*", "no variable's name"),
        ("-e NEVER_SET", "is not set here"),
        ("--workbench -- python", "takes no command"),
        ("--workbench --no-network", "needs a network"),
        ("--workbench -e JUPYTER_TOKEN=", "a new token each time"),
        ("--workbench -p 0.0.0.0:80:8888", "127.0.0.1 alone"),
        ("--engine docker", "docker is not on PATH"),
        ("-- true", "neither podman nor docker"),
    ],
)
def test_bad_input_is_refused_before_any_build(project, capsys, monkeypatch, arguments, words):
    monkeypatch.setenv("PATH", str(project))
    assert main(["run", *arguments.split()]) == 1
    assert words in capsys.readouterr().err
    assert not (project / ".rayflake").exists()


def test_the_workbench_needs_its_setting(project):
    (project / "pyproject.toml").write_text("")
    with pytest.raises(UserError, match=r"Set `workbench = true` under \[tool.rayflake\]"):
        container("--workbench")


def test_the_workbench_has_a_new_token_that_no_command_line_shows(project):
    workbench = container("--workbench", "-p", "9999:8888")
    arguments, token = workbench.arguments("image", []), workbench.secrets["JUPYTER_TOKEN"]
    assert len(token) == 48 and token != container("--workbench", "-p", "9999:8888").secrets["JUPYTER_TOKEN"]
    assert token not in " ".join(arguments) and "--env=JUPYTER_TOKEN" in arguments
    assert [each for each in arguments if each.startswith("--publish")] == ["--publish=127.0.0.1:9999:8888"]
    assert arguments[-2:] == ["--", "/usr/bin/rayflake-workbench"]
    assert address_of(workbench) == f"http://127.0.0.1:9999/lab?token={token}"


def test_the_workbench_passes_over_a_port_that_is_taken(project):
    with socket.socket() as other:
        with suppress(OSError):
            other.bind(("127.0.0.1", 8888))
            other.listen()
        (port,) = container("--workbench").ports
    assert (port.address, port.inner) == ("127.0.0.1", 8888) and port.outer != 8888


def test_mount_points_in_the_project_are_made_by_the_user(project):
    container("-v", ".:/workspace/a/folder", "-v", "pyproject.toml:/workspace/file").make_mount_points()
    assert (project / "a/folder").is_dir() and (project / "file").is_file()


@pytest.mark.parametrize("uid", [0, 74, 1000, 4242])
def test_an_id_has_one_account_whatever_the_umask(tmp_path, uid):
    previous = os.umask(0o077)
    try:
        passwd, _ = Identity(uid, 100).account_mounts(tmp_path)
    finally:
        os.umask(previous)
    accounts = [line.split(":") for line in passwd.source.read_text().splitlines()]
    assert [fields[5] for fields in accounts if fields[2] == str(uid)] == ["/home/ray"]
    assert len({fields[0] for fields in accounts}) == len(accounts)
    assert passwd.source.stat().st_mode & 0o004


def test_podman_gets_no_limits_from_a_host_that_only_holds_its_virtual_machine(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    assert Podman().own_options() == ["--detach-keys=", "--pids-limit=-1"]
