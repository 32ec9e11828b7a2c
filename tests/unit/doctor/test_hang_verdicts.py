"""Verdicts on runs that a test with real ranks can't stage on one machine."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayflake_node.hang.rank import Call, Frame, Group, Rank
from rayflake_node.hang.verdict import Look, judge
from rayflake_node.hang.waits import runs_in
from rayflake_node.hang.wording import as_json, as_lines, ranks_in_words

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
    return verdict, "\n".join(as_lines(run, verdict))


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


def within(*functions, file="/workspace/train.py"):
    return (*OWN_CODE, *(Frame(file, 1, function) for function in functions))


RAYS = "/usr/lib/ray/train/v2/_internal/execution/context.py"


@pytest.mark.parametrize(
    ("stack", "seconds", "kind"),
    [
        (within("save", "_save", file="/usr/lib/torch/serialization.py"), 300, "slow"),
        (within("write_checkpoint"), 300, "slow"),
        (within("report", "_upload_checkpoint", file=RAYS), 300, "slow"),
        (within("write_checkpoint"), 7200, "stuck"),
        (within("checkpoint", file="/usr/lib/torch/utils/checkpoint.py"), 300, "stuck"),
        (within("report", "_sync_checkpoint_dir_name_across_ranks", file=RAYS), 300, "mismatch"),
    ],
)
def test_a_long_first_checkpoint_is_no_hang(stack, seconds, kind):
    verdict, _ = verdict_on(rank(0, stack=stack), *(waiting(at, seconds=seconds) for at in (1, 2, 3)))
    assert verdict.kind == kind


def test_the_name_of_a_function_that_all_ranks_are_in_excuses_none():
    shared = within("train_and_save")
    verdict, _ = verdict_on(rank(0, stack=shared), *(waiting(at, stack=shared) for at in (1, 2, 3)))
    assert verdict.kind == "stuck"


@pytest.mark.parametrize(
    ("at_look", "words"),
    [
        (lambda second: {"io_bytes": second * 10**7}, "it read or wrote"),
        (lambda second: {"stack": within("forward" if second % 2 else "score")}, "its stack changes"),
    ],
)
def test_a_rank_that_is_seen_to_work_is_only_slow(at_look, words):
    others = {at: waiting(at, seconds=300) for at in (1, 2, 3)}
    looks = [Look(second, {0: rank(0, **at_look(second)), **others}) for second in range(5)]
    assert judge(looks[:2])[1]
    verdict, looks_again = judge(looks)
    assert (verdict.kind, looks_again) == ("slow", False)
    assert words in verdict.activity


def test_with_no_cluster_the_ranks_of_other_machines_are_not_gone():
    verdict, text = verdict_on(*(waiting(at, has_unasked_peers=True) for at in (0, 1)))
    assert (verdict.kind, verdict.culprits) == ("elsewhere", (2, 3))
    assert "sees one machine" in text
    verdict, _ = verdict_on(waiting(0, has_unasked_peers=True), rank(1, has_unasked_peers=True))
    assert (verdict.kind, verdict.culprits) == ("stuck", (1,))


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"answers": False}, "compiled code holds Python's lock"),
        ({"quiet_seconds": 60}, "CUDA graph"),
        ({"quiet_seconds": 60, "has_open_transfer": True}, "send or recv"),
        ({"unseen": ("torch has no record of the backend mpi",)}, "backend mpi"),
    ],
)
def test_where_it_cannot_see_it_says_so(fields, words):
    run = {at: rank(at, **fields) for at in range(4)}
    verdict, text = verdict_on(*run.values())
    assert as_json(run, verdict)["verdict"] == "unknown"
    assert words in text
    assert "No rank is waited for" not in text


@pytest.mark.parametrize("fields", [{"quiet_seconds": 1}, {"quiet_seconds": 600, "stack": ()}])
def test_a_run_that_moves_or_has_nothing_to_do_is_healthy(fields):
    run = {at: rank(at, **fields) for at in range(4)}
    assert as_json(run, verdict_on(*run.values())[0])["verdict"] is None


@settings(derandomize=True)
@given(st.sets(st.integers(0, 30), min_size=1))
def test_ranks_in_words_name_exactly_those_ranks(numbers):
    spans = [span.split("-") for span in ranks_in_words(numbers).partition(" ")[2].replace(" and", ",").split(", ")]
    assert [number for span in spans for number in range(int(span[0]), int(span[-1]) + 1)] == sorted(numbers)
