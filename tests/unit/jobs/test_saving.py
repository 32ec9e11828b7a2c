"""A job with no `storage` loses nothing unawares. A stand-in is its cluster, and a folder its nodes."""

import json
import os
import select
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext
from unittest.mock import Mock

import pytest
from msgspec import structs

from rayflake.cli import main
from rayflake.deploy.storage import output_folder
from rayflake.jobs import places
from rayflake.jobs.job import Gone, Unreachable
from rayflake.jobs.kuberay.cluster import RayCluster
from rayflake.jobs.kuberay.kubectl import LoggedOut
from rayflake.jobs.manifests.choices import project_to_deploy
from rayflake.jobs.outputs import download, on_cluster, saving, standby
from rayflake.jobs.outputs.on_cluster import OnCluster
from rayflake.jobs.ray_api.client import JobInfo
from rayflake.jobs.record import Place, Record, now
from rayflake.jobs.records import start_record
from rayflake.jobs.report import Report
from rayflake.jobs.request import request_for
from rayflake.jobs.submitting import submit
from rayflake.jobs.wanted_image import ImageFlags
from rayflake_core.errors import UserError
from support.projects import small_project, write_files

OWN, DEV = Place("team", "vision"), Place("team", "vision", "dev")


class Cluster:
    """It is the runner, the way inside and each job."""

    def __init__(self, folder):
        self.folder, self.jobs, self.state, self.stays = folder, {}, "succeeded", []

    def add(self, name, place, content="model"):
        fields = {"command": "true", "settings": {}, "submitted": now(), "output": output_folder(None, name)}
        start_record(self.jobs.setdefault(name, Record(place, name=name, **fields)))
        write_files(self.folder / name, {"model": content})
        return self.jobs[name]

    def record_of(self, name):
        if name not in self.jobs:
            raise Gone("no such job")
        return structs.replace(self.jobs[name], report=self.report())

    def records(self):
        return list(map(self.record_of, self.jobs))

    def job(self, name):
        return self

    def report(self):
        return Report("job", self.state)

    def follow(self, log, *, may_end_it):
        return self.report()

    @contextmanager
    def held(self):
        yield lambda seconds: not self.stays.append(seconds)

    @contextmanager
    def run(self, command):
        with subprocess.Popen([sys.executable, *command[1:]], stdout=subprocess.PIPE) as process:
            yield process.stdout

    def files_of(self, record, inside):
        return OnCluster(self.run, {"": (str(self.folder / record.name), 0)}, on_every_node=False)


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    monkeypatch.chdir(small_project(tmp_path / "project"))
    for name in ("PATH", "XDG_STATE_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    (tmp_path / "kubectl").touch(0o755)
    cluster = Cluster(tmp_path / "nodes")
    monkeypatch.setattr(places, "ray_at", nullcontext)
    for runner in ("KubeRay", "RunningCluster"):
        monkeypatch.setattr(places, runner, lambda *_: cluster)
    for module in (saving, download):
        monkeypatch.setattr(module, "inside_of", lambda _: nullcontext(cluster))
        monkeypatch.setattr(module, "on_its_nodes", cluster.files_of)
    return cluster


def test_stop_saves_the_results_of_a_job_that_has_just_ended(cluster, capsys):
    record = cluster.add("first", OWN)
    assert main(["stop", "first"]) == 0
    assert ("had ended already" in capsys.readouterr().out, saving.is_saved_whole(record)) == (True, True)


def test_ctrl_c_during_the_last_copy_leaves_time_to_download(cluster, capsys, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    cluster.add("first", OWN)
    monkeypatch.setattr(saving, "copy_files", interrupted)
    assert (main(["logs", "-f", "first"]), cluster.stays) == (130, [600])
    assert "`rayflake download first` fetches all of them, in the next 10 minutes" in capsys.readouterr().err


def test_results_are_not_whole_while_a_node_has_given_no_answer(cluster, monkeypatch):
    record = cluster.add("first", DEV)
    listing = {"node": "id", "host": "worker", "files": [], "fault": "timed out"}
    monkeypatch.setattr(on_cluster, "_next_frame", lambda stream: stream.read() and json.dumps([listing]))
    saving.save_results(record, has_ended=True)
    assert not saving.is_saved_whole(record)


def test_what_was_saved_is_downloaded_once_the_cluster_has_been_replaced(cluster, tmp_path):
    saving.save_results(cluster.add("first", DEV), has_ended=False)
    cluster.jobs, cluster.folder = {}, tmp_path / "new-nodes"
    assert main(["download", "first", "here"]) == 0
    assert (tmp_path / "project/here/model").read_text() == "model"


class Pods:
    """A kubectl whose cluster has a head, until it is deleted."""

    def __init__(self, ready="True"):
        self.status = {"phase": "Running", "conditions": [{"type": "Ready", "status": ready}]}

    def items(self, *_):
        return [{"metadata": {}, "status": self.status}]

    def run(self, *_):
        pass

    def get(self, *_):
        raise Gone("NotFound")


def test_one_job_with_too_much_does_not_cost_the_others_their_results(cluster, monkeypatch, capsys):
    monkeypatch.setattr(saving, "MOST_SAVED", 10)
    cluster.add("large", DEV, "x" * 11)
    small = cluster.add("small", DEV)
    RayCluster(DEV, Pods()).remove(force=True)
    assert (saving.is_saved_whole(small), "large: 1 file" in capsys.readouterr().err) == (True, True)


@pytest.mark.parametrize("answers", [True, False])
def test_a_head_that_is_not_ready_may_still_run_jobs(monkeypatch, answers):
    class Api:
        def jobs(self):
            if not answers:
                raise Unreachable("it is starting")
            return [JobInfo("RUNNING", "true", submission_id="first")]

    monkeypatch.setattr("rayflake.jobs.kuberay.cluster.ray_at", lambda _: nullcontext(Api()))
    with pytest.raises(UserError, match="dev is running first") if answers else nullcontext():
        RayCluster(DEV, Pods(ready="False")).check_may_end({"metadata": {}}, None, force=False)


def submitted_until(fault, cluster, tmp_path, monkeypatch):
    """Returns whether a process took over. It only notes the job's name."""

    def follow(log, *, may_end_it):
        if fault:
            raise fault
        return cluster.report()

    os.mkfifo(pipe := tmp_path / "taken")
    monkeypatch.setattr(standby, "_START", f"import sys; open({str(pipe)!r}, 'w').write(sys.argv[2])")
    cluster.start, cluster.follow = lambda request: cluster.add("first", OWN), follow
    request = request_for(project_to_deploy(tmp_path / "project", None), ["true"], {}, ImageFlags(), OWN, waits=True)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as taken:
        with pytest.raises(fault) if fault else nullcontext():
            submit(request, OWN, None)
        return bool(select.select([taken], [], [], 30 if fault else 1)[0]) and taken.read() == "first"


@pytest.mark.parametrize("fault", [None, KeyboardInterrupt, BrokenPipeError, LoggedOut])
def test_a_process_takes_over_however_submit_stops_early(cluster, capsys, tmp_path, monkeypatch, fault):
    assert submitted_until(fault, cluster, tmp_path, monkeypatch) == bool(fault)
    assert ("its results are lost unless" in capsys.readouterr().err) == (fault is LoggedOut)


def test_that_process_outlasts_a_lost_connection_and_saves_at_the_end(cluster, monkeypatch):
    answers = [Report("first", "running"), Unreachable("no route"), Gone("404"), Report("first", "succeeded")]

    def report():
        if isinstance(answer := answers.pop(0), UserError):
            raise answer
        return answer

    record = cluster.add("first", OWN)
    cluster.report, cluster.record_of = report, cluster.jobs.get
    monkeypatch.setattr(standby, "_PAUSE_S", 0)
    standby.take_over("first")
    assert (answers, saving.is_saved_whole(record)) == ([], True)


@pytest.mark.parametrize("fault", [Gone('rayjobs.ray.io "first" not found'), LoggedOut("log in")])
def test_that_process_ends_where_waiting_cannot_help(cluster, monkeypatch, fault):
    cluster.add("first", OWN)
    cluster.record_of = Mock(side_effect=fault)
    monkeypatch.setattr(standby, "_PAUSE_S", None)
    standby.take_over("first")
    cluster.record_of.assert_called_once()


def test_a_second_copy_waits_for_the_first(cluster):
    record = cluster.add("first", OWN)
    with ThreadPoolExecutor() as pool:
        with saving.one_copy_at_a_time(record):
            second = pool.submit(saving.save_results, record, has_ended=True)
            assert not wait([second], timeout=1).done
        assert (second.result(), saving.is_saved_whole(record)) == (None, True)
