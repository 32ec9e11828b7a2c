"""The CLI as a user has it: our wheel in a virtual environment of the host's Python, with none of the pinned tools."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from support.nix import ROOT, copy_of
from support.process import run
from support.projects import commit_all

HOST = {name: value for name, value in os.environ.items() if "PYTHON" not in name} | {"PATH": "/usr/sbin:/usr/bin"}


@dataclass(frozen=True)
class InstalledCli:
    repository: Path
    venv: Path

    @property
    def environment(self):
        return HOST | {"VIRTUAL_ENV": str(self.venv), "PATH": f"{self.venv}/bin:{HOST['PATH']}"}

    def shell(self, script, cwd, variables=None, **options):
        return run("bash", "-ec", script, cwd=cwd, env=self.environment | (variables or {}), timeout=3600, **options)


def install_cli(folder):
    """Once for all the processes that name the same folder."""
    cli, finished = InstalledCli(folder / "rayflake", folder / "my venv"), folder / "finished"
    with FileLock(f"{folder}.lock"):
        if not finished.exists():
            shutil.rmtree(folder, ignore_errors=True)
            commit_all(copy_of(ROOT, cli.repository))
            run("/usr/bin/python3.11", "-m", "venv", cli.venv, env=HOST)
            cli.shell(f"pip wheel -q --no-deps {cli.repository} && pip install -q rayflake-*.whl", cli.venv)
            finished.touch()
    return cli
