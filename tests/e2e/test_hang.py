"""`rayflake doctor --hang` on Ray Train with Gloo, in the stock image with no capability and default settings.

Each job takes a minute on two cores, so most are slow. test_kuberay_stock.py has a stuck rank under the operator.
"""

import json
import re
import secrets
import shlex
from contextlib import contextmanager

import pytest

from support.containers import running
from support.documented import blocks
from support.nix import ROOT

RESTRICTED = "--cap-drop=ALL", "--security-opt=no-new-privileges", "--shm-size=1g"
HEAD = "ray start --head --num-cpus=4 --object-store-memory=200000000 --include-dashboard=false --block"


@pytest.fixture(scope="module")
def node(eks_image):
    # On two cores, Ray's own processes would starve the workers.
    options = *RESTRICTED, f"--volume={ROOT}/tests/support:/support:ro", "--env=RAY_worker_niceness=0"
    options += (f"--env=RAY_AUTH_TOKEN={secrets.token_hex()}",)
    with running(eks_image, *HEAD.split(), options=options) as node:
        node.eventually("ray status >/dev/null 2>&1")
        yield node


@contextmanager
def training(node, case, variables=""):
    node.bash(f"echo {case} >/tmp/case; : >/tmp/log")
    pid = node.bash(f"RAY_DEDUP_LOGS=0 {variables} python -u /support/hangs/train.py >/tmp/log 2>&1 & echo $!")
    try:
        node.eventually('[ "$(grep -c " trains" /tmp/log)" -ge 4 ]')
        yield
    finally:
        print(node.bash(f"grep -v PlacementGroupCleaner /tmp/log; kill -9 {pid} || true"))


def switch_to(node, case):
    node.bash(f"echo {case} >/tmp/next; mv /tmp/next /tmp/case")


def examine(node, *options):
    result = node.run("rayflake", "doctor", "--hang", "--json", *options, check=False)
    assert result.stdout, result.stderr
    report = json.loads(result.stdout)
    print(*report["lines"], sep="\n")
    assert result.returncode == report["hangs"]
    [run] = report["runs"]
    return run, "\n".join(report["lines"])


def outline(run):
    return run["verdict"], run["operation"], run["waiting"], run["awaited"]


def without_figures(text):
    """What differs from run to run."""
    return re.sub(r"(?<= on )\w+|\d+", "", text).strip()


@pytest.mark.slow
def test_a_stuck_rank_is_shown_with_its_stack(node):
    with training(node, "stuck"):
        run, text = examine(node, "--dump=/tmp/dumps")
        assert outline(run) == ("stuck", "all_reduce", [0, 1, 3], [2])
        assert [frame["function"] for frame in run["ranks"][2]["stack"]] == ["train", "load_batch"]
        assert f"rank 2 on {node.bash('uname -n')} is stuck" in text
        assert without_figures(text) in map(without_figures, blocks("docs/guides/troubleshoot.md", "text"))

        traced = node.bash("torchfrtrace /tmp/dumps --prefix rank_ 2>&1")
        assert re.search(r"(?i)(missing|culprit) ranks?\D*2", traced), traced

        # As when compiled code holds the GIL, it can't answer. Its stack must come from py-spy.
        pid = run["ranks"][2]["pid"]
        node.bash(f"kill -STOP {pid}")
        try:
            run, text = examine(node)
        finally:
            node.bash(f"kill -CONT {pid}")
        assert outline(run) == ("stuck", "all_reduce", [0, 1, 3], [2])
        assert "does not answer" in text
        assert "in load_batch" in text


def test_one_job_is_healthy_then_slow_and_then_loses_a_rank(node):
    with training(node, "healthy"):
        run, _ = examine(node)
        assert run["verdict"] is None
        assert [rank["rank"] for rank in run["ranks"]] == [0, 1, 2, 3]

        switch_to(node, "slow")
        run, text = examine(node)
        assert outline(run) == ("slow", "all_reduce", [0, 2, 3], [1])
        assert "in load_batch" in text

        # It was not disturbed, or it would not get there.
        switch_to(node, "returned")
        node.bash("sleep 3")
        run, text = examine(node)
        assert outline(run) == ("dead", "all_reduce", [0, 1, 2], [3])
        assert "has returned" in text


@pytest.mark.slow
def test_a_rank_that_was_killed(node):
    # Ray Train would otherwise notice within seconds, which it can't when a node only falls silent.
    with training(node, "killed", "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S=600"):
        run, text = examine(node)
        assert outline(run) == ("dead", "all_reduce", [0, 1, 2], [3])
        assert "was killed or crashed" in text


@pytest.mark.slow
def test_ranks_that_called_different_collectives(node):
    with training(node, "mismatch"):
        run, text = examine(node)
        assert run["verdict"] == "mismatch"
        assert re.search(r"Rank 1 on \S+ called broadcast\(Float\[8\]\)", text)
        assert re.search(r"Ranks 0, 2 and 3 on \S+ called all_reduce\(Float\[8\]\)", text)


@pytest.mark.slow
def test_a_process_group_that_never_formed(node):
    with training(node, "never-formed"):
        run, _ = examine(node)
        assert outline(run) == ("never-formed", "new_group", [1, 2, 3], [0])
        assert [rank["network"] for rank in run["ranks"]] == [None, *["lo 127.0.0.1"] * 3]


def test_rays_detector_fails_and_retries_a_hung_run_through_our_ncclras(node):
    [example] = (block for block in blocks("docs/guides/troubleshoot.md", "toml") if "HANG_DETECTOR" in block)
    documented = re.findall(r'(RAY_\w+) = "(\w+)"', example)
    sooner = "RAY_TRAIN_NCCL_RAS_MIN_POLL_INTERVAL_S=1 RAY_TRAIN_NCCL_RAS_CONFIRM_DURATION_S=3"
    variables = shlex.join(map("=".join, documented))
    log = node.bash(f"{variables} {sooner} timeout 300 python /support/hangs/detected.py 2>&1")
    assert "NCCL hang detected" in log
    assert "the second attempt finished" in log
    assert "2 processes" in node.bash("find /tmp/runs/detected -name ncclras_report.txt -exec cat {} +")
