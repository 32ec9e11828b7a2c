"""Driving the ranks through Ray, which needs no SSH keys."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rayflake_core.errors import UserError
from rayflake_node.bench.plan import Plan, place, rounds
from rayflake_node.bench.report import Pair, Report, Row
from rayflake_node.bench.worker import TIMEOUT, Timing, Worker
from rayflake_node.doctor.connection import RayNode, connected, last_line

_START_SECONDS = 120
_RUN_SECONDS = 3 * TIMEOUT.total_seconds()


@dataclass(frozen=True)
class _Rank:
    node: RayNode
    actor: Any


def benchmark(address: str, workers: int | None, pairwise: bool, min_busbw: float | None) -> Report:
    with connected(address) as nodes:
        plan = place(nodes, workers)
        if pairwise and len(plan.nodes) < 2:
            raise UserError("--pairwise compares nodes, and all workers are on one. Add a node, or leave the flag out.")
        ranks = _start(plan)
        (rows,) = _measure([ranks], plan.sizes)
        pairs = _measure_pairs(plan, ranks) if pairwise else []
        transports = _gather(ranks, [rank.actor.transports.remote() for rank in ranks], _START_SECONDS)
    return Report(
        backend=plan.backend,
        transports=sorted({name for names in transports for name in names}),
        workers=len(ranks),
        nodes=[node.name for node in plan.nodes],
        rows=rows,
        pairs=pairs,
        min_busbw=min_busbw,
    )


def _start(plan: Plan) -> list[_Rank]:
    import ray

    on_gpus = plan.backend == "nccl"
    if on_gpus and (free := int(ray.available_resources().get("GPU", 0))) < len(plan.ranks):
        raise UserError(
            f"{len(plan.ranks)} workers need a GPU each, and {free} are free. Stop the jobs that hold them."
        )
    actor_class = ray.remote(num_cpus=0, num_gpus=int(on_gpus))(Worker)
    ranks = [_Rank(node, actor_class.options(**node.placement()).remote(plan.backend)) for node in plan.ranks]
    gpu_ids = _gather(ranks, [rank.actor.gpu_ids.remote() for rank in ranks], _START_SECONDS)
    gpus_of: dict[RayNode, list[str]] = {node: [] for node in plan.nodes}
    for rank, ids in zip(ranks, gpu_ids, strict=True):
        gpus_of[rank.node] += ids
    _gather(ranks, [rank.actor.prepare.remote(sorted(gpus_of[rank.node])) for rank in ranks], _RUN_SECONDS)
    return ranks


def _measure_pairs(plan: Plan, ranks: list[_Rank]) -> list[Pair]:
    pairs = []
    for meetings in rounds(plan.nodes):
        groups = [[rank for rank in ranks if rank.node in meeting] for meeting in meetings]
        for (first, second), (row,) in zip(meetings, _measure(groups, plan.sizes[-1:]), strict=True):
            pairs.append(Pair((first.name, second.name), row))
    return pairs


def _measure(groups: list[list[_Rank]], sizes: list[int]) -> list[list[Row]]:
    """All groups run at once."""
    hosts = [group[0] for group in groups]
    meetings = [group[0].actor.host_meeting.remote(group[0].node.address, len(group)) for group in groups]
    calls = [
        rank.actor.measure.remote(group[0].node.address, port, index, len(group), sizes)
        for group, port in zip(groups, _gather(hosts, meetings, _START_SECONDS), strict=True)
        for index, rank in enumerate(group)
    ]
    timings = iter(_gather([rank for group in groups for rank in group], calls, _RUN_SECONDS))
    return [_rows(sizes, [next(timings) for _ in group]) for group in groups]


def _rows(sizes: list[int], timings_by_rank: list[list[Timing]]) -> list[Row]:
    return [Row.of(size, timings) for size, *timings in zip(sizes, *timings_by_rank, strict=True)]


def _gather(ranks: Sequence[_Rank], calls: list[Any], seconds: float) -> list[Any]:
    """Stops at the first failure and names its node: the other ranks would wait for that one until they time out."""
    import ray

    waiting = dict(zip(calls, ranks, strict=True))
    while waiting:
        done, _ = ray.wait(list(waiting), timeout=seconds)
        if not done:
            names = ", ".join(sorted({rank.node.name for rank in waiting.values()}))
            raise UserError(
                f"the workers on {names} gave no answer in {seconds:g} s. "
                "See that their GPUs are free, and that the security group allows all traffic between the nodes."
            )
        node = waiting.pop(done[0]).node
        try:
            ray.get(done[0])
        except ModuleNotFoundError as error:
            raise UserError(f"the benchmark needs torch on {node.name}: {last_line(error)}.") from None
        except ray.exceptions.RayError as error:
            raise UserError(
                f"a worker on {node.name} failed: {last_line(error)}\n"
                "`rayflake doctor --address auto` checks every node."
            ) from None
    return list(ray.get(calls))
