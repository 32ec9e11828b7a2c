"""The batch script and the nodes' program, with stand-ins for Slurm, Apptainer and Ray."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import pytest

from rayflake.jobs.slurm.on_node import node
from rayflake.jobs.slurm.reasons import outcome
from rayflake.jobs.slurm.script import ON_NODE

_SETTINGS = """
command=true retries=0 runtime=apptainer base=$PWD/base code=$PWD/code job=$PWD home=/home/ray passed=() mounts=()
scontrol() { echo "$*"; false; }
squeue() { echo N/A; }
"""


@contextmanager
def script(folder, stand_ins, *words, number=7):
    (folder / "script").write_text(f"{_SETTINGS}{stand_ins}\n{(ON_NODE / 'job.sh').read_text()}")
    of_slurm = {"SLURM_JOB_ID": str(number), "SLURM_JOB_NUM_NODES": "1", "SLURM_NODEID": "0", "SLURMD_NODENAME": "a"}
    variables = {"PATH": os.environ["PATH"], "TMPDIR": str(folder), **of_slurm}
    options = {"stdout": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(["bash", "script", *words], cwd=folder, env=variables, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.parametrize(
    ("work", "last_words"),
    [
        ('touch began.0; echo up; for _ in {1..99}; do [ -e signalled ] || sleep 0.1; done; ls -d "$local"/n*', "node"),
        ("echo up; sleep 10; echo unpacked", ""),
        ("(trap '' TERM; echo up; sleep 10); echo unpacked", ""),
    ],
    ids=["running", "starting", "starting a program that misses the signal"],
)
def test_a_signal_to_a_nodes_shell_alone_is_passed_on(tmp_path, work, last_words):
    """That is all that Slurm sends where it has cgroups."""
    with script(tmp_path, f'apptainer() ( [[ $* != *" run "* ]] || {{ {work}; }} )', "node", tmp_path) as task:
        assert task.stdout.readline() == "up\n"
        task.terminate()
        assert task.communicate(timeout=8)[0].strip().rpartition("/")[2] == last_words
    assert task.returncode == 0 and not list(tmp_path.glob("rayflake-*"))


def test_a_preempted_job_leaves_its_end_to_slurm(tmp_path):
    stand_ins = 'retries=1; srun() { echo 143 >"$try/status"; echo ended; }; squeue() { echo 2030-01-02T03:04:05; }'
    with script(tmp_path, stand_ins) as batch:
        assert batch.stdout.readline() == "ended\n"
        with pytest.raises(subprocess.TimeoutExpired):
            batch.wait(1)
        batch.terminate()
        assert (batch.communicate(timeout=8)[0], batch.returncode) == ("", 143)
    assert {each.name for each in tmp_path.glob("tries/7.0/*")} == {"script", "status", "cancelled", "over"}


_FAILS = 'retries=1; srun() { echo 3 >"$try/status"; }'


def test_a_job_that_slurm_refuses_to_requeue_has_failed(tmp_path):
    with script(tmp_path, _FAILS) as batch:
        assert batch.wait(8) == 3
    notes = {each.name: each.read_text() for each in tmp_path.glob("tries/7.0/*")}
    assert outcome(None, notes, []) == ("failed", 3, ())


def test_a_script_that_is_submitted_again_has_its_own_retries_and_outcome(tmp_path):
    log = ["error: Detected 1 oom-kill event(s)", "error: *** JOB 7 ON a CANCELLED AT 2030-01-02T03:04:05 ***"]
    (tmp_path / "tries/7.0").mkdir(parents=True)
    (tmp_path / "tries/7.0/retried").touch()
    with script(tmp_path, _FAILS, number=8) as batch:
        log += batch.communicate(timeout=8)[0].splitlines()
    assert log[-1] == "requeue 8"
    assert outcome(None, {"status": "3"}, log) == ("failed", 3, ())


class Jobs:
    """Ray's client. Each of `events` happens at one look at the job: a note to write, or an error."""

    def __init__(self, folder, events, *, obeys=True):
        self.folder, self.events, self.obeys = folder, list(events), obeys
        self.status, self.stops = "RUNNING", 0

    def submit_job(self, **_):
        pass

    def stop_job(self, _):
        self.stops += 1
        self.status = "STOPPED" if self.obeys else self.status

    def get_job_status(self, _):
        if not self.events:
            self.status = "SUCCEEDED" if self.status == "RUNNING" else self.status
        elif isinstance(event := self.events.pop(0), Exception):
            raise event
        else:
            (self.folder / event).touch()
        return SimpleNamespace(is_terminal=lambda: self.status != "RUNNING")

    def get_job_info(self, _):
        return SimpleNamespace(status=self.status, driver_exit_code=None, message="")


def lead(jobs, monkeypatch):
    """Each pause takes a second of a clock of its own."""
    pauses = []
    monkeypatch.setattr(node, "time", SimpleNamespace(sleep=pauses.append, monotonic=lambda: len(pauses)))
    monkeypatch.setattr(node, "RAYS_FOLDER", jobs.folder)
    monkeypatch.setattr(node.Node, "start_head", lambda _: 0)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setitem(sys.modules, "ray", SimpleNamespace(__version__="2.52.0"))
    monkeypatch.setitem(sys.modules, "ray.job_submission", SimpleNamespace(JobSubmissionClient=lambda _: jobs))
    host = {"SLURM_NODEID": "0", "SLURM_JOB_NUM_NODES": "1", "SLURMD_NODENAME": "a"}
    return node.Node(jobs.folder, {"name": "job", "runtime_env": {}}, host).lead("true")


def test_the_command_is_told_of_a_preemption_while_ray_is_up(tmp_path, monkeypatch):
    assert (lead(jobs := Jobs(tmp_path, ["signalled", "later"]), monkeypatch), jobs.stops) == (143, 1)


def test_a_cancelled_command_has_most_of_slurms_half_minute(tmp_path, monkeypatch):
    jobs = Jobs(tmp_path, ["signalled", "cancelled", *["later"] * 100], obeys=False)
    with pytest.raises(node.Cancelled):
        lead(jobs, monkeypatch)
    assert (jobs.stops, 100 - len(jobs.events)) == (1, 20)


def test_a_job_outlasts_a_dashboard_that_fails_for_a_while(tmp_path, monkeypatch):
    spell = [ConnectionError(), RuntimeError("status code 500")] * 100
    assert lead(Jobs(tmp_path, [*spell, "later", *spell]), monkeypatch) == 0
    with pytest.raises((ConnectionError, RuntimeError)):
        lead(Jobs(tmp_path, spell * 2), monkeypatch)
