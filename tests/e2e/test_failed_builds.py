"""What the user is shown of a build that failed, by a real Nix with a store of its own."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support.nix import ROOT, nix_string
from support.process import run
from support.waiting import wait_for

_REALISE = """
import sys
from pathlib import Path
from rayflake.image import nix
from rayflake_core.errors import UserError
try:
    nix.realise([sys.argv[1]], 1, Path(sys.argv[2]))
except UserError as error:
    print(error)
"""


@pytest.fixture(params=["local", "daemon"])
def failure_of(request):
    # pytest's own folders are too deep for a socket.
    with tempfile.TemporaryDirectory(prefix="rayflake-nix-") as name:
        folder = Path(name)
        # With no trusted user, the daemon takes no setting from its client, not even from root.
        (folder / "nix.conf").write_text("trusted-users =\nsandbox = false\nbuild-users-group =\nsubstituters =\n")
        variables = {"PATH": os.environ["PATH"], "HOME": name, "NIX_CONF_DIR": name, "PYTHONPATH": f"{ROOT}/python"}
        variables |= {f"NIX_{part}_DIR": f"{name}/{part.lower()}" for part in ("STORE", "STATE", "LOG")}
        client = variables | {"NIX_REMOTE": request.param}

        def failure_of(script):
            step = '{ system = builtins.currentSystem; builder = "/bin/sh"; }'
            inner = f'derivation ({step} // {{ name = "inner"; args = [ "-c" {nix_string(script)} ]; }})'
            outer = f'derivation ({step} // {{ name = "outer"; inner = {inner}; }})'
            derivation = run("nix-instantiate", "--expr", outer, env=client).stdout.strip()
            return run(sys.executable, "-c", _REALISE, derivation, folder / "result", env=client).stdout

        with subprocess.Popen(["nix-daemon"], env=variables, stderr=subprocess.DEVNULL) as daemon:
            try:
                wait_for("the daemon", (folder / "state/daemon-socket/socket").exists)
                yield failure_of
            finally:
                daemon.terminate()


def noise(lines):
    return f'n=0; while [ $n -lt {lines} ]; do n=$((n + 1)); echo "- line $n"; done'


def test_the_cause_is_shown_though_many_lines_follow_it(failure_of):
    said = failure_of(f"echo too early; {noise(200)}; printf 'error: the cause \\377\\n'; {noise(100)}; exit 3")
    assert "inner.drv" in said and "exit code 3" in said and "outer" not in said
    assert "error: the cause" in said and "too early" not in said
    assert said.count("- line 100\n") == 1
