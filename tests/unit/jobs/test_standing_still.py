"""Why a job that runs stands still. tests/support/shortages recorded each case on two workers of 2 CPUs and 2 GPUs."""

import threading
from types import SimpleNamespace

import msgspec
import pytest

from rayflake.jobs.console import Log
from rayflake.jobs.inside import watching
from rayflake.jobs.inside.demand import Demand
from rayflake.jobs.inside.shortage import shortages
from rayflake.jobs.report import Report
from support.documented import ROOT

RECORDED = ROOT / "tests/fixtures/demands"
TOO_FEW, HELD = "too-few-resources", "resources-held"
STARVED = {
    "eight-gpus-of-four": (TOO_FEW, "waits for 8 GPUs", "8 bundles of 1 GPU each", "the cluster has 4 GPUs."),
    "a-worker-larger-than-a-node": (TOO_FEW, "waits for 3 CPUs", "on 2 nodes with at most 2 CPUs each"),
    "an-unknown-resource": (TOO_FEW, "1 of `licence` for the task work", "0 of `licence`"),
    "spread-over-three-of-two": (TOO_FEW, "3 bundles", "on 2 nodes", "strategy"),
    "trials-hold-the-cpus": (HELD, "waits for 1 CPU", "its own trials hold 4 CPUs", "max_concurrent_trials"),
    "more-actors-than-fit": (HELD, "2 CPUs for the actor Learner", "its own actors hold 4 CPUs"),
    "workers-leave-no-cpu": (HELD, "1 CPU for the task work", "its own workers hold 4 CPUs", "Ray Data"),
    "another-job-holds-all": (HELD, "waits for 2 CPUs", "other jobs hold 4 CPUs", "rayflake list"),
}


def found_in(case):
    return shortages(msgspec.json.decode((RECORDED / f"{case}.json").read_bytes(), type=Demand))


@pytest.mark.parametrize("case", STARVED)
def test_it_names_the_request_and_what_the_cluster_has(case):
    (kind, *phrases), [reason] = STARVED[case], found_in(case)
    assert (reason.kind, reason.fatal) == (kind, False)
    assert [phrase for phrase in phrases if phrase not in str(reason)] == []


@pytest.mark.parametrize("case", ["trials-take-turns", "trials-leave-room", "tasks-take-turns", "holds-all"])
def test_work_that_waits_its_turn_is_no_finding(case):
    assert found_in(case) == ()


def test_whoever_follows_is_told_of_each_hang_and_shortage_once(monkeypatch, capsys):
    for name in ("_SHORTEST_PAUSE_S", "_QUIET_S", "_TICK_S"):
        monkeypatch.setattr(watching, name, 0.001)
    verdicts, looks, finished = iter([False, True, True, False, True]), threading.Semaphore(0), threading.Semaphore(0)

    def hang():
        if (hangs := next(verdicts, None)) is None:
            finished.release()
        return {"hangs": hangs is not False, "lines": ["Rank 1 is stuck."]}

    def shortages_of(_):
        looks.release()
        return found_in("eight-gpus-of-four")

    monkeypatch.setattr(watching, "shortages_of", shortages_of)
    with watching.watching(SimpleNamespace(hang=hang, report=lambda: Report("first", "running")), None, Log()):
        assert all(each.acquire(timeout=60) for each in (finished, looks, looks, looks))
    said = capsys.readouterr().err
    assert (said.count("Rank 1 is stuck."), said.count("8 GPUs")) == (2, 1)
