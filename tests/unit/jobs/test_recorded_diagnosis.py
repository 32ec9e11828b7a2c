"""The diagnosis of RayJobs that tests/e2e/test_recorded_snapshots.py recorded under the real operator."""

import json

import pytest

from rayflake.jobs.kuberay.diagnosis import report_of
from rayflake.jobs.kuberay.snapshot import Snapshot
from support.nix import FIXTURES
from support.snapshots import RECORDED


def report(name):
    return report_of(Snapshot(**json.loads((FIXTURES / f"snapshots/{name}.json").read_bytes())))


@pytest.mark.parametrize("name", [name for name, (_, kind, _) in RECORDED.items() if kind])
def test_the_reason_is_named(name):
    state, kind, words = RECORDED[name]
    assert report(name).state == state
    assert [each for each in report(name).reasons if each.kind == kind and words in each.text]


@pytest.mark.parametrize("name", [name for name, (state, _, _) in RECORDED.items() if state == "waiting"])
def test_no_fault_ends_a_job_at_first_sight(name):
    assert [each for each in report(name).reasons if each.fatal] == []


def test_a_failed_job_has_its_commands_status():
    assert (report("fails").state, report("fails").exit_code) == ("failed", 3)
