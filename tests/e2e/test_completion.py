"""Tab, in a real bash and a real zsh on a terminal."""

import os
import re
import select
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

from rayflake.cli import COMMANDS
from rayflake_core.command_line import make_parser
from support.documented import blocks
from support.process import run
from support.projects import write_files

SHELLS = {"bash": ["/bin/bash", "--norc", "-i"], "zsh": ["zsh", "-f", "-i"]}


@contextmanager
def terminal_of(command, folder, variables):
    ours, theirs = os.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen(["setsid", "--ctty", *command], cwd=folder, env=variables, **streams) as shell:

        def answer_to(keys):
            os.write(ours, keys.encode())
            shown, deadline = "", time.monotonic() + 60
            while not (found := re.search(r"<<([^%\n]*)>>", shown)):
                assert select.select([ours], [], [], max(0, deadline - time.monotonic()))[0], shown
                shown += os.read(ours, 4096).decode(errors="replace")
            return found[1]

        try:
            yield answer_to
        finally:
            shell.kill()
            os.close(ours)
            os.close(theirs)


@pytest.fixture(scope="module", params=SHELLS)
def completed(request, tmp_path_factory):
    """What a line becomes after Tab, once the shell is set up as the docs say."""
    shell, home = request.param, tmp_path_factory.mktemp("home")
    [set_up] = (block for block in blocks("docs/guides/build.md", "sh") if f"rayflake completion {shell}" in block)
    launcher = f'#!/bin/sh\nexec {sys.executable} -m rayflake "$@"\n'
    write_files(
        home, {"bin/rayflake": launcher, "set-up": set_up, "trainer/a": "", "trainer.json": "", "list.toml": ""}
    )
    (home / "bin/rayflake").chmod(0o755)
    variables = os.environ | {"HOME": str(home), "PATH": f"{home}/bin:{os.environ['PATH']}", "TERM": "dumb"}
    start = ["autoload -U compinit; compinit -u; bindkey -e"] if shell == "zsh" else []
    with terminal_of(SHELLS[shell], home, variables) as answer_to:
        steps = [*start, ". ./set-up", f". ./.{shell}rc", "rayflake() { printf '<<%s>>\\n' \"$*\"; }", "rayflake ready"]
        assert answer_to("; ".join(steps) + "\n") == "ready"
        yield lambda line: answer_to(f"rayflake {line}\t\n").rstrip("/")


@pytest.mark.parametrize(
    ("typed", "result"),
    [
        ("upg", "upgrade"),
        ("upgrade --dr", "upgrade --dry-run"),
        ("build tra", "build trainer"),
        ("build --image ec2-e", "build --image ec2-efa"),
        ("scan --allowlist li", "scan --allowlist list.toml"),
        ("manifest prep", "manifest prepull"),
        ("manifest rayjob --scratch 1Gi --dead", "manifest rayjob --scratch 1Gi --deadline"),
        ("run -v li", "run -v list.toml"),
        ("bench allreduce --pair", "bench allreduce --pairwise"),
    ],
)
def test_tab_completes(completed, typed, result):
    assert completed(typed) == result


def test_every_command_completes_its_flags(completed):
    """A help text that a shell misreads would spoil all of that command's."""
    commands = make_parser(COMMANDS, COMMANDS)._subparsers._group_actions[0].choices
    assert [completed(f"{name} --hel") for name in commands] == [f"{name} --help" for name in COMMANDS]


def test_no_other_command_loads_the_library():
    script = "import sys; from rayflake.cli import COMMANDS; from rayflake_core.command_line import make_parser\n"
    script += "make_parser(COMMANDS, COMMANDS.keys() - {'completion'}); print(*sys.modules)"
    loaded = run(sys.executable, "-c", script).stdout.split()
    assert "rayflake.cli.build" in loaded
    assert "shtab" not in loaded
