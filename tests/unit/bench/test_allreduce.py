"""The benchmark's placement and arithmetic. tests/sanity and tests/e2e run it."""

from collections import Counter
from dataclasses import replace

import pytest

from rayflake.cli import main
from rayflake_core.errors import UserError
from rayflake_node.bench.plan import place, rounds
from rayflake_node.bench.report import Pair, Report, Row, as_json, as_text
from rayflake_node.bench.worker import Timing
from rayflake_node.doctor.connection import RayNode

ROW = Row(size=10**9, workers=16, seconds=0.01, wrong=0)
REPORT = Report("nccl", ["NET/Libfabric/efa/GDRDMA", "P2P"], 16, ["a", "b"], [replace(ROW, size=1024), ROW], [], None)


def node(name, cpus=4, gpus=0):
    return RayNode(name, name, "10.0.0.1", cpus, gpus, is_head=False)


GPU_CLUSTER = [node("h"), node("a", gpus=4), node("b", gpus=4)]


@pytest.mark.parametrize(
    ("nodes", "workers", "backend", "ranks"),
    [
        (GPU_CLUSTER, None, "nccl", "aaaabbbb"),
        (GPU_CLUSTER, 2, "nccl", "ab"),
        (GPU_CLUSTER, 5, "nccl", "aaabb"),
        ([node("h", cpus=0), node("a"), node("b"), node("c")], None, "gloo", "abc"),
        ([node("a")], None, "gloo", "aa"),
    ],
)
def test_placement(nodes, workers, backend, ranks):
    plan = place(nodes, workers)
    assert (plan.backend, "".join(rank.name for rank in plan.ranks)) == (backend, ranks)
    assert plan.sizes[-1] == {"nccl": 1 << 30, "gloo": 16 << 20}[backend]


def test_too_many_workers():
    with pytest.raises(UserError, match="9 workers need a GPU each, and the cluster has 8"):
        place(GPU_CLUSTER, 9)


@pytest.mark.parametrize("count", [2, 3, 4, 5, 8, 63])
def test_each_node_meets_several_partners_and_one_at_a_time(count):
    schedule = rounds(range(count))
    for pairs in schedule:
        assert len({member for pair in pairs for member in pair}) == 2 * len(pairs)
    pairs = [pair for pairs in schedule for pair in pairs]
    assert len(set(pairs)) == len(pairs)
    meetings = Counter(member for pair in pairs for member in pair)
    assert all(meetings[member] >= min(2, count - 1) for member in range(count))


def test_bandwidths_are_those_of_nccl_tests():
    row = Row.of(10**9, [Timing(0.008, 0), Timing(0.012, 1)] * 8)
    assert (row.algbw, row.busbw, row.wrong) == (pytest.approx(100), pytest.approx(187.5), 8)


@pytest.mark.parametrize("count", [3, 4, 9])
def test_the_slow_node_is_found_wherever_it_is(count):
    names = [f"n{index}" for index in range(count)]
    for slow in [*names, None]:
        pairs = [Pair(pair, replace(ROW, seconds=0.02 if slow in pair else 0.01)) for r in rounds(names) for pair in r]
        assert replace(REPORT, nodes=names, pairs=pairs).slow_nodes == ([slow] if slow else [])


def test_the_gate_looks_at_the_largest_size():
    assert replace(REPORT, min_busbw=187).failures == []
    assert "187.5 GB/s, below --min-busbw 188" in replace(REPORT, min_busbw=188).failures[0]


def test_a_wrong_sum_fails_even_in_a_pair():
    assert "3 sums were wrong" in replace(REPORT, pairs=[Pair(("a", "b"), replace(ROW, wrong=3))]).failures[0]


def test_a_fall_back_to_sockets_is_loud():
    assert REPORT.warnings == []
    assert "sockets, not EFA" in replace(REPORT, transports=["NET/Socket", "P2P"]).warnings[0]


def test_the_output_keeps_its_shape():
    report = replace(REPORT, rows=[ROW], pairs=[Pair(("a", "b"), ROW)])
    figures = {"bytes": 10**9, "seconds": 0.01, "algbw": 100, "busbw": 187.5, "wrong": 0}
    assert as_json(report) == {
        "ok": True,
        "backend": "nccl",
        "transports": ["NET/Libfabric/efa/GDRDMA", "P2P"],
        "workers": 16,
        "nodes": ["a", "b"],
        "sizes": [figures],
        "pairs": [{"nodes": ["a", "b"], **figures}],
        "slow_nodes": [],
    }
    assert " ".join(as_text(report).split()).endswith("1000000000 10000.0 100.000 187.500 0 a + b")


@pytest.mark.parametrize(
    "flag", ["--workers=1", "--workers=two", "--min-busbw=nan", "--min-busbw=-1", "--min-busbw=3G"]
)
def test_bad_numbers_are_refused(flag, capsys):
    with pytest.raises(SystemExit):
        main(["bench", "allreduce", flag])
    assert "is not a" in capsys.readouterr().err
