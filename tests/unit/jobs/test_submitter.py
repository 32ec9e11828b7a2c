"""A RayJob's submitter, as the manifest has it, against a stand-in for Ray's dashboard. e2e has the real one."""

import io
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.error import URLError

import pytest

from rayflake.deploy import follow_job
from rayflake.jobs.console import Log
from rayflake.jobs.kuberay.pod_log import JobsLines
from support.manifests import job_pods

LOG = b"Running entrypoint for job tune: train\n50%\r100%\r\ncaf\xc3\xa9 \xff\nno end"
# Each stream closes: the first within a character.
CUTS = [LOG.index(b"\xa9"), 5]


@contextmanager
def dashboard(end):
    cuts = list(CUTS)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = 200, LOG
            if self.headers["Authorization"] != "Bearer sesame":
                status = 401
            elif "/logs/stream" in self.path:
                body = LOG[: cuts.pop(0) if cuts else 0]
            elif self.path == "/api/jobs/tune":
                state = "RUNNING" if cuts else end
                status = 404 if state is None else 200
                body = json.dumps({"status": state, "driver_node_id": "1", "message": "exit code 3\nno end"}).encode()
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def run_submitter(folder, address, start=""):
    """Lays out the pod's files as kubelet does, and runs the end of KubeRay's script."""
    pod = job_pods()["submitter"]
    [container], [volume] = pod["spec"]["containers"], pod["spec"]["volumes"]
    mounted = container["volumeMounts"][0]["mountPath"]
    for item in volume["downwardAPI"]["items"]:
        text = pod["metadata"]["annotations"][item["fieldRef"]["fieldPath"].split("'")[1]]
        (folder / item["path"]).write_text(text.replace(mounted, str(folder)))
    (folder / "ray").write_text(f'#!{shutil.which("sh")}\necho "$@" >>"$0.calls"')
    (folder / "ray").chmod(0o755)
    variables = {each["name"]: each["value"].replace(mounted, str(folder)) for each in container["env"]}
    variables |= {"RAY_JOB_SUBMISSION_ID": "tune", "RAY_AUTH_TOKEN": "sesame"}
    variables["PATH"] = f"{folder}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    script = f"{start}ray job submit -- train; ray job logs --address {address} --follow tune"
    return subprocess.run(["bash", "-ce", "--", script], env=variables, capture_output=True, timeout=120)


@pytest.mark.parametrize(
    ("end", "status", "words"), [("FAILED", 0, b"failed\nStatus message: "), (None, 1, b"is lost")]
)
def test_it_ends_with_the_job_and_not_with_a_stream(tmp_path, end, status, words):
    with dashboard(end) as address:
        result = run_submitter(tmp_path, address)
    assert (result.returncode, b"Job 'tune' " + words in result.stdout) == (status, True), result
    assert (tmp_path / "ray.calls").read_text() == "job submit -- train\n"
    lines = JobsLines(Log(shown := io.BytesIO()))
    for line in result.stdout.splitlines(keepends=True):
        lines.take(line)
    assert shown.getvalue().decode() == ("50%\n100%\ncafé \ufffd\nno end\n" if end else "50%\n100%\ncaf\ufffd\n")


@pytest.mark.parametrize(("code", "status", "seconds"), [(socket.EAI_NONAME, 0, 60), (socket.EAI_AGAIN, 1, 300)])
def test_it_leaves_its_node_soon_once_the_heads_name_is_gone(monkeypatch, code, status, seconds):
    def ask(url):
        raise URLError(socket.gaierror(code, "no address"))

    pauses = []
    monkeypatch.setattr(follow_job, "time", SimpleNamespace(monotonic=lambda: sum(pauses), sleep=pauses.append))
    monkeypatch.setattr(follow_job, "ask", ask)
    monkeypatch.setattr(follow_job.Log, "follow", lambda _: None)
    assert (follow_job.main("http://head", "tune"), round(sum(pauses))) == (status, seconds)


def test_it_does_not_wait_for_a_head_for_ever(tmp_path):
    result = run_submitter(tmp_path, "http://head", "until false; do sleep 0; echo waits; ((SECONDS += 250)); done; ")
    assert (result.returncode, result.stdout) == (1, b"waits\n" * 3)
