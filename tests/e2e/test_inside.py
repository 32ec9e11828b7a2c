"""Results, `shell`, `dashboard` and `breakpoint()` on a real Ray of two containers, through its dashboard alone."""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from selenium.webdriver.common.by import By

from support.browser import chromium, in_network_of
from support.kubernetes import services
from support.kubernetes.shared_cluster import ray_project
from support.podman import podman
from support.projects import assert_refused, commit_all, write_files
from support.waiting import wait_for
from support.warm_cluster import warm_cluster

pytestmark = pytest.mark.slow

STOPS = """
import ray

@ray.remote(num_cpus=1)
def step(loss):
    breakpoint()
    return loss

print("loss is", ray.get(step.remote(1)))
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    files = {"counting.py": Path(services.__file__).with_name("counting.py").read_text(), "note.txt": "old"}
    project = ray_project(tmp_path_factory.mktemp("project"), "[tool.uv]", files, extras="default,train")
    (shared := tmp_path_factory.mktemp("shared")).chmod(0o777)
    options = {"workers": 1, "node_options": [f"--volume={shared}:/shared"]}
    with warm_cluster(tmp_path_factory.mktemp("cluster"), commit_all(project), **options) as cluster:
        yield cluster


def downloaded(cluster, name, folder):
    cluster.rayflake("download", name, folder)
    return sorted(file.read_text() for file in folder.rglob("model.txt"))


@pytest.mark.parametrize(("library", "models"), [("train", ["3", "4"]), ("tune", ["1", "2", "3", "4"])])
def test_with_no_storage_a_workers_checkpoints_reach_the_driver_and_the_user(cluster, library, models, tmp_path):
    result = cluster.submit(f"--name={library}", "--", "python", "counting.py", library)
    assert "counted from 0 to 4" in result.stdout
    assert "Saved the job's results" in result.stderr
    assert downloaded(cluster, library, tmp_path / "saved") == models
    assert (tmp_path / "saved/host.txt").read_text() == cluster.nodes[1].bash("hostname")
    # Tune's state must open where rayflake is not installed.
    for file in (*tmp_path.glob("saved/*/*.pkl"), *tmp_path.glob("saved/*/*.json")):
        assert not re.search(b"rayflake_node|" + b"rayflake_node".hex().encode(), file.read_bytes())


@pytest.mark.parametrize("library", ["train", "tune"])
def test_a_rerun_starts_anew_unless_it_is_asked_to_resume(cluster, library, tmp_path):
    name, options = f"failed-{library}", ("--storage=/shared/runs", "--env=FAIL_AT=2")
    failed = cluster.submit(f"--name={name}", *options, "--", "python", "counting.py", library, check=False)
    assert (failed.returncode, "the power failed" in failed.stdout) == (1, True), failed.stderr
    assert "starts after step 0" in cluster.rayflake("rerun", name, check=False).stdout
    assert re.search("counted from [12] to 4", cluster.rayflake("rerun", name, "--resume").stdout)
    assert downloaded(cluster, name, tmp_path / "model")[-1] == "4"


def test_a_large_file_comes_from_a_worker_and_leaves_nothing_on_the_head(cluster, tmp_path):
    write = "pathlib.Path(os.environ['RAYFLAKE_OUTPUT'], 'big').write_bytes(bytes(range(256)) * 2**17)"
    cluster.submit(
        "--name=big", "--", "python", "-c", f"import os, pathlib, ray; ray.get(ray.remote(lambda: {write}).remote())"
    )
    cluster.rayflake("download", "big", tmp_path / "saved")
    assert (tmp_path / "saved/big").read_bytes() == bytes(range(256)) * 2**17
    assert cluster.head.bash("find /tmp/ray/session_latest/logs/ -name 'job-driver-*' -size +1M") == ""


@pytest.fixture(scope="module")
def stopped(cluster):
    """A job whose task waits at a breakpoint, and the line of its log that says so."""
    write_files(cluster.project, {"stops.py": STOPS, "note.txt": "new"})
    cluster.submit("--name=stops", "--no-wait", "--env=SEED=7", "--", "python", "stops.py")
    return wait_for("it to stop", lambda: re.search(r"breakpoint\(\) .*", cluster.rayflake("logs", "stops").stdout))[0]


def test_a_command_runs_with_the_jobs_code_and_variables(cluster, stopped):
    look = "--", "sh", "-c", "hostname; cat /workspace/note.txt; echo ' '$SEED; exit 3"
    for node, choice in zip(cluster.nodes, ([], ["--worker=0"]), strict=True):
        result = cluster.rayflake("shell", "stops", *choice, *look, check=False)
        assert (result.returncode, result.stdout) == (3, f"{node.bash('hostname')}\nnew 7\n"), result.stderr
    assert_refused(cluster.rayflake("shell", "stops", check=False), "passes on no keys")


@contextmanager
def dashboard_link(cluster, name):
    command = [*cluster.network, sys.executable, "-m", "rayflake", "dashboard", name]
    variables = os.environ | cluster.variables
    with subprocess.Popen(command, cwd=cluster.project, env=variables, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()


def test_a_browser_shows_the_job_with_no_token(cluster, stopped, tmp_path):
    with dashboard_link(cluster, "stops") as link, in_network_of(cluster.head.pid), chromium(tmp_path / "p") as window:
        window.get(link.partition("?")[0])
        assert "Open the link" in window.find_element(By.TAG_NAME, "body").text
        window.get(link)
        window.find_element(By.XPATH, "//*[contains(text(), 'python stops.py')]")
        window.find_element(By.XPATH, "//*[contains(., 'has stopped process')]")
        assert "Token Authentication Required" not in window.page_source
        assert cluster.variables["RAY_AUTH_TOKEN"] not in f"{link}{window.get_cookies()}{window.page_source}"


def test_a_breakpoint_stops_a_task_until_pdb_lets_it_go(cluster, stopped):
    worker = cluster.nodes[1]
    assert f"on {worker.bash('hostname')}, at stops.py:" in stopped
    hang = json.loads(cluster.rayflake("status", "stops", "--json").stdout)["hang"]
    assert (hang["hangs"], hang["lines"]) == (True, [stopped])
    attach = re.search(r"-- (rayflake debug \d+)`", stopped)[1].split()
    typed = podman("exec", "--interactive", worker.name, *attach, input="p loss + 1\n!loss = 7\ncontinue\n")
    assert "(Pdb) 2\n" in typed.stdout
    assert "loss is 7" in cluster.rayflake("logs", "-f", "stops").stdout
