"""From the ranks of one run at one moment to who waits for whom."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Literal

from rayflake_node.hang.rank import Call, Group, Rank

# By number.
Run = Mapping[int, Rank]
REPORT = "ray.train.report"


@dataclass(frozen=True)
class Wait:
    kind: Literal["collective", "forming", "report"]
    # Two waits with the same are one that has not ended.
    identity: object
    operation: str
    # The call of each rank that waits, where torch has recorded one.
    waiting: Mapping[int, Call | None]
    awaited: tuple[int, ...]
    seconds: float
    # The awaited have made the call, and their GPUs have not got to it.
    is_queued: bool = False

    @property
    def calls_differ(self) -> bool:
        return len({(call.operation, call.shapes) for call in self.waiting.values() if call}) > 1


def runs_in(ranks: Iterable[Rank]) -> dict[tuple[str | None, str], Run]:
    """Those that still have a process with a group, or one that is forming it."""
    runs: dict[tuple[str | None, str], dict[int, Rank]] = defaultdict(dict)
    # A later run may meet at the same port.
    for rank in sorted(ranks, key=lambda rank: (rank.is_alive, rank.since)):
        runs[rank.job, rank.meeting][rank.number] = rank
    return {
        key: dict(sorted(run.items()))
        for key, run in runs.items()
        if any(rank.is_alive and (rank.has_group or rank.forming) for rank in run.values())
    }


def _crossed(run: Run) -> set[tuple[int, Group]]:
    """Where ranks have queued two groups' collectives in opposite orders, none of them gets to its second."""
    orders = defaultdict(list)
    for rank in run.values():
        for first, second in permutations(rank.calls, 2):
            if first.called_at < second.called_at and first.group.backend == second.group.backend != "gloo":
                orders[(first.group, first.number), (second.group, second.number)].append(rank.number)
    return {
        (rank, second[0]) for (first, second), ranks in orders.items() if (second, first) in orders for rank in ranks
    }


def _at_the_oldest(calls: Mapping[int, Call]) -> Wait:
    first = min(calls.values(), key=lambda call: call.number)
    waiting = {rank: call for rank, call in calls.items() if call.number == first.number}
    seconds = max(call.seconds for call in waiting.values())
    return Wait("collective", (first.group, first.number), first.operation, waiting, (), seconds)


def _in_group(run: Run, group: Group, calls: Mapping[int, Call], held_up: set[int]) -> Wait:
    wait, number = _at_the_oldest(calls), min(call.number for call in calls.values())
    # One that has got past it, as the source of a broadcast may, is not waited for.
    called = {each for each, rank in run.items() if rank.last_numbers.get(group, -1) >= number} - held_up
    wait = replace(wait, awaited=tuple(rank for rank in group.ranks if rank not in called))
    finished = {
        each: call
        for each, rank in run.items()
        for call in rank.finished
        if (call.group, call.number) == (group, number)
    }
    if (with_finished := replace(wait, waiting={**finished, **wait.waiting})).calls_differ:
        return with_finished
    # A call only queues the work. A rank has arrived once its GPU has begun it, or has finished it.
    ahead = {rank: call for rank, call in calls.items() if call.number == number and call.has_begun}
    if not ahead or ahead == wait.waiting:
        ahead = {rank: call for rank, call in calls.items() if call.number > number}
    if wait.awaited or not ahead:
        return wait
    return replace(
        _at_the_oldest(ahead), awaited=tuple(rank for rank in wait.waiting if rank not in ahead), is_queued=True
    )


def _in_collectives(run: Run) -> Iterator[Wait]:
    by_group: dict[Group, dict[int, Call]] = defaultdict(dict)
    crossed = _crossed(run)
    for rank in run.values():
        for call in (call for call in rank.calls if (rank.number, call.group) not in crossed):
            by_group[call.group][rank.number] = call
    for group, calls in by_group.items():
        yield _in_group(run, group, calls, {rank for rank, each in crossed if each == group})


def _elsewhere(run: Run, kind: Literal["forming", "report"], operation: str, ranks: list[Rank]) -> Wait:
    waiting = dict.fromkeys(rank.number for rank in ranks)
    awaited = tuple(number for number in range(ranks[0].world_size) if number not in waiting)
    progress = sum(sum(rank.last_numbers.values()) for rank in run.values())
    return Wait(kind, (operation, progress), operation, waiting, awaited, min(rank.quiet_seconds for rank in ranks))


def waits_in(run: Run) -> list[Wait]:
    waits = list(_in_collectives(run))
    if forming := [rank for rank in run.values() if rank.forming]:
        waits.append(_elsewhere(run, "forming", str(forming[0].forming), forming))
    reporting = [rank for rank in run.values() if rank.is_reporting]
    # Once all are in it, they are writing a checkpoint.
    if reporting and len(reporting) < reporting[0].world_size:
        waits.append(_elsewhere(run, "report", REPORT, reporting))
    return waits


def root_of(waits: list[Wait]) -> tuple[Wait, tuple[int, ...]]:
    """The wait that the others follow from, and the ranks that it waits for and that wait for nobody themselves."""
    waiting = {rank for wait in waits for rank in wait.waiting}
    judged = [(wait, tuple(rank for rank in wait.awaited if rank not in waiting)) for wait in waits]
    return max(judged, key=lambda each: (each[0].calls_differ, bool(each[1]), not each[0].awaited, each[0].seconds))
