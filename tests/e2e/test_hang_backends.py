"""`rayflake doctor --hang` on torch's real wheels, with no Ray. NCCL needs a GPU, so its backend is a stand-in."""

import json
import shutil
import sys

import pytest

from support.containers import running
from support.nix import ROOT
from support.process import run

WITH_GLOO = {
    "healthy": (None, []),
    "stuck": ("stuck", [2]),
    "saves": ("slow", [2]),
    "writes": ("slow", [2]),
    "receives": ("unknown", []),
}
WITH_A_QUEUE = {"gpu-never-called": ("stuck", [2]), "gpu-behind": ("behind", [2]), "gpu-all-queued": ("transport", [])}
NCCLS_RECORD = """
import json, torch.distributed, rayflake_rank_thread as thread
assert json.loads(thread._dump("nccl", as_json=True))["version"].startswith("2.")
"""


def staging(support, cases):
    """A script that prints the doctor's report on all of the cases at once."""
    return f"""
        export GLOO_SOCKET_IFNAME=lo
        python {support}/hangs/plain.py {" ".join(cases)} >/dev/shm/log 2>&1 &
        until [ "$(grep -o ready /dev/shm/log | wc -l)" = {3 * len(cases)} ]; do
            if grep -A40 Traceback /dev/shm/log >&2; then exit 1; fi
            sleep 0.5
        done
        python -c '{NCCLS_RECORD}'
        sleep 10
        rayflake doctor --hang --json || true
    """


def verdicts(output, cases):
    runs = sorted(json.loads(output)["runs"], key=lambda run: run["meeting"])
    return {case: (run["verdict"], run["awaited"]) for case, run in zip(cases, runs, strict=True)}


def test_the_stock_torch_shows_each_backend(eks_image):
    cases = WITH_GLOO | WITH_A_QUEUE
    options = "--cap-drop=ALL", f"--volume={ROOT}/tests/support:/support:ro"
    with running(eks_image, "sleep", "infinity", options=options) as node:
        assert verdicts(node.bash(staging("/support", cases)), cases) == cases


@pytest.mark.slow
@pytest.mark.parametrize(
    ("version", "cases"), [("2.4.1", {"stuck": ("unknown", [])}), ("2.8.0", WITH_GLOO), ("2.15.0", WITH_GLOO)]
)
def test_an_older_torch(version, cases, tmp_path):
    venv = tmp_path / "venv"
    run("uv", "venv", "--python=/usr/bin/python3", venv)
    (tmp_path / "overrides.txt").write_text("triton; sys_platform == 'never'")
    install = "uv", "pip", "install", "--no-cache", f"--python={venv}", f"--overrides={tmp_path}/overrides.txt"
    try:
        run(*install, f"torch=={version}", timeout=3600)
        [site] = venv.glob("lib/*/site-packages")
        shutil.copy(ROOT / "python/rayflake_node/hang/rank_thread.py", site / "rayflake_rank_thread.py")
        (site / "thread.pth").write_text("import rayflake_rank_thread; rayflake_rank_thread.install()\n")
        own = "unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc", "bash", "-ec"
        script = f"""
            ip link set lo up; mount -t tmpfs none /dev/shm
            rayflake() {{ PYTHONPATH={ROOT}/python {sys.executable} -Bm rayflake "$@"; }}
            {staging(ROOT / "tests/support", cases)}
        """
        variables = {"PATH": f"{venv}/bin:/usr/sbin:/usr/bin", "TORCH_FR_BUFFER_SIZE": "2000"}
        assert verdicts(run(*own, script, env=variables).stdout, cases) == cases
    finally:
        shutil.rmtree(venv)
