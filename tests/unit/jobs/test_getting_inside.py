"""The dashboard's port, before a stand-in for Ray's; the words of `shell`; and pdb at a `breakpoint()`."""

import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import urllib3

from rayflake.cli import COMMANDS
from rayflake.jobs.inside.dashboard import Dashboard
from rayflake.jobs.ray_api.client import RayApi, Token
from rayflake_core.command_line import make_parser
from rayflake_node.hang import rank_thread
from rayflake_node.in_job.breakpoints import listening, stops_here
from support.documented import ROOT
from support.projects import write_files


class Rays(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200 if self.headers.get("Authorization") == "Bearer s3cret" else 401)
        self.send_header("Set-Cookie", "ray-authentication-token=s3cret")
        self.end_headers()
        self.wfile.write(f"{self.path} {self.headers['User-Agent']} {self.headers['Cookie']}".encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def dashboard():
    with ThreadingHTTPServer(("127.0.0.1", 0), Rays) as rays:
        api = RayApi("dev", lambda: f"http://127.0.0.1:{rays.server_port}", lambda: [Token("s3cret", "a test")])
        with Dashboard(api, 0, "/#/jobs/02000000") as server:
            for each in (rays, server):
                threading.Thread(target=each.serve_forever, args=(0.01,), daemon=True).start()
            yield server
            server.shutdown()
        rays.shutdown()


def get(url, method="GET", **headers):
    return urllib3.request(method, url, headers={"User-Agent": "Mozilla", **headers}, redirect=False)


def test_only_the_link_opens_the_dashboard_and_the_token_stays_behind(dashboard):
    page = f"http://127.0.0.1:{dashboard.server_port}/api/jobs/?a=1"
    assert dashboard.server_address[0] == "127.0.0.1"
    assert [get(page).status, get(f"{page}&key=é").status, get(page, Cookie="rayflake-1=x").status] == [403] * 3

    entry = get(dashboard.link())
    assert (entry.status, entry.headers["Location"]) == (303, "/#/jobs/02000000")
    cookie = f"other=1; {entry.headers['Set-Cookie'].partition(';')[0]}"
    reply = get(page, Cookie=cookie)
    assert (reply.status, reply.data) == (200, b"/api/jobs/?a=1 Mozilla None")
    assert "s3cret" not in f"{entry.headers}{reply.headers}"
    assert get(page, "POST", Cookie=cookie).status == 501

    once = dashboard.link(single_use=True)
    assert [get(once).status, get(once).status, get(dashboard.link()).status] == [303, 403, 303]


@pytest.mark.parametrize(
    ("words", "worker", "command"),
    [
        ("first", None, ""),
        ("first --worker 1", "1", ""),
        ("first --worker 1 -- git log --worker 2 -- a", "1", "git log --worker 2 -- a"),
        ("--worker 1 first -- ls -l", "1", "ls -l"),
        ("first ls -l", None, "ls -l"),
    ],
)
def test_options_of_shell_may_follow_the_name(words, worker, command):
    args = make_parser(COMMANDS, ["shell"]).parse_args(["shell", *words.split()])
    assert (args.name, args.worker, " ".join(args.command).removeprefix("-- ")) == ("first", worker, command)


TASK = """
from rayflake_node.in_job import install
install()
loss = 1
breakpoint()
print("loss is", loss)
"""


@pytest.fixture
def start_task(tmp_path):
    """Two functions stand in for Ray, which names one in PYTHONBREAKPOINT. test_inside.py has the real one."""
    stand_in = {"ray/__init__.py": "is_initialized = bool", "ray/util/rpdb.py": "def set_trace(): print('debugpy')"}
    write_files(tmp_path, stand_in | {"task.py": TASK})
    usual = {"PYTHONPATH": str(ROOT / "python"), "PYTHONBREAKPOINT": "ray.util.rpdb.set_trace", "RAYFLAKE_JOB": "first"}
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    started = []

    def start(**variables):
        started.append(subprocess.Popen([sys.executable, "task.py"], cwd=tmp_path, env=usual | variables, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def debug(typed, *arguments):
    command = [sys.executable, "-m", "rayflake", "debug", *map(str, arguments)]
    variables = {"PYTHONPATH": str(ROOT / "python")}
    return subprocess.run(command, input=typed, capture_output=True, text=True, env=variables, timeout=60)


def test_a_breakpoint_waits_for_pdb_and_outlasts_a_lost_connection(start_task):
    task = start_task()
    said = task.stderr.readline()
    assert f"-- rayflake debug {task.pid}`" in said and "rayflake shell first --worker " in said and "task.py:" in said
    assert "(Pdb) 2\n" in debug("p loss + 1\n!loss = 7\n", task.pid).stdout
    assert task.stderr.readline() == said
    assert f"  {task.pid}  " in debug("", 1).stderr
    assert debug("continue\n", task.pid).returncode == 0
    assert task.communicate(timeout=60) == ("loss is 7\n", "")
    assert debug("", task.pid).returncode == 1


def test_whoever_chooses_a_debugger_of_rays_keeps_it(start_task):
    assert start_task(RAY_DEBUG="1").communicate(timeout=60) == ("debugpy\nloss is 1\n", "")


def test_jobs_that_share_a_node_under_slurm_see_only_their_own_breakpoints(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(rank_thread, "_OF_A_SLURM_JOB", str(tmp_path_factory.mktemp("a")))
    with listening("task.py:1") as (stop, _), monkeypatch.context() as other:
        assert stop in stops_here()
        other.setattr(rank_thread, "_OF_A_SLURM_JOB", str(tmp_path_factory.mktemp("b")))
        assert stops_here() == []
