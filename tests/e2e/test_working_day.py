"""The README's working day, line by line: real podman, registry, KubeRay and Kueue."""

import os
import pty
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.documented import blocks
from support.engines import podman_as_root
from support.kubernetes import kueue
from support.kubernetes.shared_cluster import ray_project, shared_cluster
from support.kubernetes.typing_user import type_line
from support.projects import rayflake, with_first_native_pins

pytestmark = [pytest.mark.slow, pytest.mark.kuberay]

TRAIN = """
import socket, ray

@ray.remote
def step():
    return socket.gethostname()

ray.init()
print("first draft ran on", ray.get(step.remote()))
"""


def test_from_a_uv_project_to_a_queued_job_and_an_upgrade(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    day = blocks("README.md", "sh")[1].splitlines()
    assert len(day) <= 10
    plan, try_it, push, submit, status, logs, upgrade, push_again, diff = day
    project = ray_project(tmp_path / "trainer", "[tool.uv]", {"train.py": TRAIN})
    # As an earlier rayflake locked it.
    with_first_native_pins(project)
    users_lock = (project / "uv.lock").read_bytes()
    # The downloads need a route out, and Ray must have none.
    rayflake("fetch", project, timeout=3600)
    (tmp_path / "node").mkdir()

    with shared_cluster(tmp_path / "node") as node, podman_as_root(tmp_path, project) as laptop:

        def typed(line, **options):
            return type_line(node, line, project, **options)

        assert "from uv.lock" in typed(plan).stdout

        assert "first draft ran on" in typed(try_it, prefix=laptop.prefix).stdout
        loaded = laptop.images()
        (project / "train.py").write_text(TRAIN.replace("first", "second"))
        again = typed(try_it, prefix=laptop.prefix)
        assert "second draft ran on" in again.stdout
        assert not re.search(r"^\[\d+/\d+\]", again.stderr, re.MULTILINE)
        assert laptop.images() == loaded

        image = typed(push).stdout.strip()
        kueue.set_queue(node, "training", "default", {"cpu": "1", "memory": "64Gi"})
        with ThreadPoolExecutor() as pool:
            submitted = pool.submit(typed, submit)
            node.wait_for("the hold", lambda: "insufficient quota" in typed(status, check=False).stdout)
            assert node.get("pods")["items"] == []
            kueue.set_queue(node, "training", "default", {"cpu": "16", "memory": "64Gi"})
            assert "second draft ran on tune-" in submitted.result().stdout
        assert image in typed(status).stdout
        assert "second draft ran on tune-" in typed(logs).stdout
        node.kubectl("delete", "rayjob", "tune")

        keyboard, terminal = pty.openpty()
        os.write(keyboard, b"y\n")
        shown = typed(upgrade, prefix=(), stdin=terminal).stdout
        assert re.search(r"strace.*Each node will pull [\d.]+ MB", shown, re.DOTALL), shown
        assert (project / "uv.lock").read_bytes() == users_lock

        assert typed(push_again).stdout.strip() != image
        changes = typed(diff).stdout
        assert "strace" in changes
        assert "train.py" not in changes
