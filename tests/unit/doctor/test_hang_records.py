"""From flight records as NCCL's backends write them to a verdict. No GPU wrote these: they follow torch's source."""

import json

import pytest

from rayflake_node.hang.rank import Frame, Rank
from rayflake_node.hang.recorder import read_recorder
from rayflake_node.hang.verdict import Look, judge
from rayflake_node.hang.wording import as_json

GROUPS, NOW = {"0": [0, 1, 2], "1": [0, 1, 2]}, 100


def entry(number, state="scheduled", *, at=None, ended=None, name="all_reduce", group="0", size=8, **fields):
    at = 10 + number if at is None else at
    return {
        "process_group": [group, "undefined"],
        "collective_seq_id": number,
        "profiling_name": f"nccl:{name}",
        "time_created_ns": at * 10**9,
        "time_discovered_completed_ns": (ended or at) * 10**9 * (state == "completed"),
        "input_sizes": [[size]],
        "input_dtypes": ["Float"],
        "output_sizes": [[8]],
        "output_dtypes": ["Float"],
        "state": state,
        "retired": state == "completed",
        "is_p2p": False,
    } | fields


def done(number, **fields):
    return entry(number, "completed", **fields)


def judged(*entries_of_each_rank, backends=("nccl",)):
    run = {}
    for number, entries in enumerate(entries_of_each_rank):
        read = read_recorder([json.dumps({"entries": entries}).encode()], backends, GROUPS, NOW, since=5)
        known = {"answers": True, "has_group": True, "stack": (Frame("/workspace/train.py", 9, "train"),)}
        run[number] = Rank(number, 3, "10.0.0.1:29500", "01", "node", 100 + number, 5, **known, **read)
    return as_json(run, judge([Look(second, run) for second in range(15)])[0])


def outline(*entries_of_each_rank):
    report = judged(*entries_of_each_rank)
    return report["verdict"], report["waiting"], report["awaited"]


QUEUED = [done(1), entry(2), entry(3)]


def test_a_rank_that_has_queued_all_and_finished_less_is_the_one_waited_for():
    ahead = [done(1), done(2), entry(3)]
    assert outline(ahead, ahead, QUEUED) == ("behind", [0, 1], [2])


def test_a_gpu_that_has_not_begun_has_not_arrived():
    begun = [done(1), entry(2, "started"), entry(3)]
    assert outline(begun, QUEUED, begun) == ("behind", [0, 2], [1])
    assert outline(begun, begun, begun) == ("transport", [0, 1, 2], [])


def test_calls_beyond_the_one_that_a_rank_never_made_change_nothing():
    assert outline(QUEUED, QUEUED, [done(1)]) == ("stuck", [0, 1], [2])


def test_a_gpu_that_works_off_old_calls_does_not_hang():
    lagging = [done(1), done(2, ended=40), done(3, ended=70), done(4, ended=NOW - 1), entry(5)]
    assert outline(lagging, lagging, lagging) == (None, [], [])


def test_another_collective_that_finished_at_once_is_a_mismatch():
    assert outline(QUEUED, QUEUED, [done(1), done(2, name="broadcast"), entry(3)])[0] == "mismatch"


def test_two_groups_in_opposite_orders_are_a_mismatch():
    usual = [done(1), entry(2, at=12), entry(1, at=13, group="1")]
    assert outline(usual, usual, usual)[0] == "transport"
    assert outline(usual, usual, [done(1), entry(1, at=12, group="1"), entry(2, at=13)])[0] == "mismatch"


def test_an_all_gather_may_be_uneven():
    first, second = ([done(1), entry(2, name="all_gather", size=size)] for size in (3, 5))
    assert outline(first, second, [done(1)]) == ("stuck", [0, 1], [2])


@pytest.mark.parametrize(
    "entries",
    [
        pytest.param([entry(1, at=96), done(2, at=99)], id="one raised"),
        pytest.param([entry(1, at=96, name="split"), done(1, at=99, group="1")], id="a split"),
        pytest.param([entry(99, at=1), done(1, at=99)], id="an earlier process group's"),
    ],
)
def test_an_entry_that_never_finishes_is_not_always_a_wait(entries):
    assert read_recorder([json.dumps({"entries": entries}).encode()], ["nccl"], GROUPS, NOW, since=5)["calls"] == ()


@pytest.mark.parametrize(
    ("entries", "backends", "words"),
    [
        ([], ["nccl"], "no record of the backend nccl"),
        ([entry(1, at=99, retired=True)], ["nccl"], "not whether it finishes"),
        ([], None, "an older rayflake"),
    ],
)
def test_a_record_that_cannot_show_a_wait_is_named(entries, backends, words):
    report = judged(entries, entries, entries, backends=backends)
    assert report["verdict"] == "unknown"
    assert words in report["unseen"][0]
