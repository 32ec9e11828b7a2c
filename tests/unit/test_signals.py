"""A command that is told to end leaves no program running, and no temporary file."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import pytest

COMMAND = """
import subprocess, sys, tempfile
from rayflake_core import signals
from rayflake_core.command_line import Command, run_command

def add_arguments(parser):
    parser.add_argument("program", nargs="+")

def run(args):
    with tempfile.TemporaryDirectory():
        return subprocess.run(args.program).returncode

signals._CHILDRENS_SECONDS = float(sys.argv[1])
sys.exit(run_command({"work": Command("__main__", "")}, ["work", "--", *sys.argv[2:]]))
"""
WAIT = "print('ready', flush=True); sys.stdin.read()"


def python(script):
    return sys.executable, "-c", f"import signal, subprocess, sys; {script}"


@contextmanager
def working(folder, program, patience=60, ignored=()):
    """Its input stays open, so its output ends only when every process has."""

    def set_signals():
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN if number in ignored else signal.SIG_DFL)

    read, write = os.pipe()
    with subprocess.Popen(
        [sys.executable, "-c", COMMAND, str(patience), *program],
        env=os.environ | {"TMPDIR": str(folder)},
        stdin=read,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        preexec_fn=set_signals,
    ) as command:
        try:
            assert command.stdout.readline() == b"ready\n"
            yield command, write
        finally:
            os.close(read)
            with suppress(OSError):
                os.close(write)


@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGTERM, -signal.SIGTERM), (signal.SIGHUP, -signal.SIGHUP), (signal.SIGINT, 130)]
)
def test_a_programs_own_children_end_too(tmp_path, number, status):
    with working(tmp_path, python(f"subprocess.run({python(WAIT)!r}, start_new_session=True)")) as (command, _):
        command.send_signal(number)
        assert command.communicate(timeout=30)[0] == b""
    assert (command.returncode, list(tmp_path.iterdir())) == (status, [])


def test_a_program_may_clean_up_although_the_signal_comes_twice(tmp_path):
    tidy = "lambda *_: (print('tidying', flush=True), __import__('time').sleep(0.5), sys.exit('tidied'))"
    with working(tmp_path, python(f"signal.signal(signal.SIGTERM, {tidy}); {WAIT}")) as (command, _):
        command.terminate()
        assert command.stdout.readline() == b"tidying\n"
        command.terminate()
        assert command.communicate(timeout=30)[0] == b"tidied\n"
    assert list(tmp_path.iterdir()) == []


def test_one_that_will_not_end_is_killed_even_after_its_parent_has_gone(tmp_path):
    stubborn = python(f"signal.signal(signal.SIGTERM, signal.SIG_IGN); {WAIT}")
    with working(tmp_path, python(f"subprocess.run({stubborn!r})"), patience=0.3) as (command, _):
        command.terminate()
        assert command.communicate(timeout=30)[0] == b""


def test_nohup_still_holds(tmp_path):
    with working(tmp_path, python(WAIT), ignored=[signal.SIGHUP]) as (command, keyboard):
        command.send_signal(signal.SIGHUP)
        os.close(keyboard)
        assert command.wait(30) == 0
