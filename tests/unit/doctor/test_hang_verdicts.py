"""Verdicts on runs that a test with real ranks can't stage on one machine."""

import json
from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from rayflake_node.hang.rank import Call, Frame, Group, Rank
from rayflake_node.hang.recorder import read_recorder
from rayflake_node.hang.verdict import Look, judge
from rayflake_node.hang.waits import runs_in
from rayflake_node.hang.wording import lines_of, ranks_in_words

WORLD = Group("nccl", "0", (0, 1, 2, 3))
OWN_CODE = (Frame("/workspace/train.py", 9, "train"),)


def rank(number, **fields):
    known = {"answers": True, "has_group": True, "stack": OWN_CODE, "last_numbers": {WORLD: 6}} | fields
    return Rank(number, 4, "10.0.0.1:29500", "01", f"node-{number // 2}", 100 + number, 0, **known)


def waiting(number, group=WORLD, shapes="Float[8]", seconds=60, **fields):
    call = Call(group, 7, "all_reduce", shapes, seconds)
    return rank(number, calls=(call,), last_numbers={WORLD: 6} | {group: 7}, **fields)


def verdict_on(*ranks):
    [run] = runs_in(ranks).values()
    verdict, looks_again = judge([Look(second, run) for second in range(15)])
    assert not looks_again
    return verdict, "\n".join(lines_of(verdict)) if verdict else ""


def test_other_shapes_are_a_mismatch():
    verdict, text = verdict_on(waiting(0), waiting(1), waiting(2, shapes="Float[9]"), waiting(3))
    assert verdict.kind == "mismatch"
    assert text.splitlines()[1].startswith("Rank 2 on node-1 called all_reduce(Float[9])")


def test_the_blame_goes_past_a_rank_that_waits_in_another_group():
    pair = Group("nccl", "1", (2, 3))
    verdict, _ = verdict_on(waiting(0), waiting(1), waiting(2, pair), rank(3))
    assert (verdict.kind, verdict.culprits) == ("stuck", (3,))


def test_a_collective_that_all_have_called_points_to_the_network():
    verdict, text = verdict_on(*map(waiting, range(4)))
    assert verdict.kind == "transport"
    assert "ncclras" in text


def test_the_ranks_of_a_lost_node_are_gone():
    verdict, text = verdict_on(waiting(0), waiting(1))
    assert (verdict.kind, verdict.culprits) == ("dead", (2, 3))
    assert "its node is lost" in text


def test_a_wait_like_earlier_pauses_is_only_slow():
    verdict, _ = verdict_on(rank(0, longest_pause=50), *map(waiting, (1, 2, 3)))
    assert (verdict.kind, verdict.hangs) == ("slow", False)


def test_one_look_proves_nothing():
    [run] = runs_in([rank(0), *map(waiting, (1, 2, 3))]).values()
    assert judge([Look(0, run)])[1]


def test_ranks_that_chose_different_interfaces_are_listed_by_their_choice():
    forming = (Frame("/usr/lib/torch/distributed/distributed_c10d.py", 1, "init_process_group"),)
    networks = ["eth0 10.0.0.1"] * 2 + ["docker0 172.17.0.1"] * 2
    ranks = (rank(at, stack=forming, network=each, quiet_seconds=60) for at, each in enumerate(networks))
    verdict, text = verdict_on(*ranks)
    assert verdict.kind == "never-formed"
    assert "Ranks 2 and 3 on node-1 chose docker0 172.17.0.1." in text
    assert "NCCL_SOCKET_IFNAME" in text


def test_a_rank_that_never_reaches_rays_report_is_found():
    reporting = (*OWN_CODE, Frame("/usr/lib/ray/train/v2/api/train_fn_utils.py", 1, "report"))
    verdict, text = verdict_on(rank(0), *(rank(at, stack=reporting, quiet_seconds=60) for at in (1, 2, 3)))
    assert (verdict.kind, verdict.culprits) == ("stuck", (0,))
    assert "in ray.train.report" in text


def test_the_dead_of_an_earlier_run_make_no_run():
    assert not runs_in([rank(0, is_alive=False)])
    [run] = runs_in([replace(rank(0), since=5), rank(0, is_alive=False)]).values()
    assert run[0].is_alive


def test_the_recorder_gives_each_groups_oldest_unfinished_call():
    def entry(number, second, state):
        return {
            "process_group": ["0", "default_pg"],
            "collective_seq_id": number,
            "profiling_name": "nccl:all_reduce",
            "time_created_ns": second * 10**9,
            "input_sizes": [[8]],
            "input_dtypes": ["Float"],
            "state": state,
            "retired": state == "completed",
            "is_p2p": False,
        }

    entries = [entry(99, 1, "scheduled"), entry(1, 10, "completed"), entry(2, 14, "started"), entry(3, 15, "scheduled")]
    read = read_recorder([b"{}", json.dumps({"entries": entries}).encode()], {"0": [0, 1, 2, 3]}, now=20, since=5)
    assert read["calls"] == (Call(WORLD, 2, "all_reduce", "Float[8]", 6),)
    assert (read["last_numbers"], read["longest_pause"]) == ({WORLD: 3}, 4)


@settings(derandomize=True)
@given(st.sets(st.integers(0, 30), min_size=1))
def test_ranks_in_words_name_exactly_those_ranks(numbers):
    spans = [span.split("-") for span in ranks_in_words(numbers).partition(" ")[2].replace(" and", ",").split(", ")]
    assert [number for span in spans for number in range(int(span[0]), int(span[-1]) + 1)] == sorted(numbers)
