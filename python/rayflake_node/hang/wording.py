"""A verdict, for people and as JSON."""

import linecache
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from rayflake_node.hang.blind_spots import blind_spots
from rayflake_node.hang.rank import Frame, Rank
from rayflake_node.hang.verdict import Verdict
from rayflake_node.hang.waits import Run

_MOST_FRAMES, _MOST_STACKS = 8, 3
_NEXT_STEP = "Run `ncclras` on a worker, and `rayflake doctor --address auto`."


def ranks_in_words(numbers: Iterable[int]) -> str:
    """`ranks 0-2 and 7`."""
    ordered = sorted(numbers)
    spans: list[str] = []
    for _, pairs in groupby(enumerate(ordered), lambda pair: pair[1] - pair[0]):
        span = [number for _, number in pairs]
        spans += [f"{span[0]}-{span[-1]}"] if len(span) > 2 else map(str, span)
    return f"rank{'s' * (len(ordered) > 1)} " + ", ".join([*spans[:-2], " and ".join(spans[-2:])])


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def _located(run: Run, numbers: Iterable[int]) -> str:
    by_node = defaultdict(list)
    for number in numbers:
        by_node[run[number].node if number in run else None].append(number)
    return "; ".join(ranks_in_words(own) + (f" on {node}" if node else "") for node, own in by_node.items())


def own_frames(rank: Rank) -> tuple[Frame, ...]:
    """From the user's first frame on. Of a long stack, the middle of the libraries' part goes first."""
    users = [at for at, frame in enumerate(rank.stack) if frame.is_users]
    if not users:
        return rank.stack[-_MOST_FRAMES:]
    inside = rank.stack[users[-1] + 1 :]
    return (*rank.stack[users[0] : users[-1] + 1], *inside[:1], *inside[1:][-2:])[-_MOST_FRAMES:]


def _stack_lines(rank: Rank) -> Iterator[str]:
    if not rank.answers:
        yield f"Rank {rank.number} does not answer: it is stopped, or compiled code holds Python's lock."
    if rank.no_stack:
        yield f"Its stack can't be read: {rank.no_stack}"
    elif rank.stack:
        yield f"Rank {rank.number} (pid {rank.pid}) is here:"
    for frame in own_frames(rank):
        yield f'  File "{frame.file}", line {frame.line}, in {frame.function}'
        if source := linecache.getline(frame.file, frame.line).strip():
            yield f"    {source}"


def _stacks(run: Run, numbers: Iterable[int]) -> Iterator[str]:
    """One for each place."""
    ranks = [run[number] for number in numbers if number in run and run[number].is_alive]
    for rank in list({own_frames(rank): rank for rank in reversed(ranks)}.values())[::-1][:_MOST_STACKS]:
        yield from _stack_lines(rank)


def _waiting(verdict: Verdict) -> str:
    wait = verdict.wait
    call = next(iter(wait.waiting.values()))
    place = (
        f"{wait.operation}, collective {call.number} of the process group {call.group.name}" if call else wait.operation
    )
    have = "have" if len(wait.waiting) > 1 else "has"
    return f"{ranks_in_words(wait.waiting)} {have} waited {wait.seconds:.0f} s in {place}"


def _dead(verdict: Verdict) -> Iterator[str]:
    for number in verdict.culprits[:_MOST_STACKS]:
        if not (rank := verdict.run.get(number)):
            yield f"Rank {number} has exited, or its node is lost."
        elif rank.is_alive:
            yield f"Its training function has returned or raised, while the others went on (pid {rank.pid})."
        else:
            yield f"Its process {rank.pid} was killed or crashed. Look for its last lines, and for a lack of memory."


def _mismatch(verdict: Verdict) -> Iterator[str]:
    callers = defaultdict(list)
    for wait in [verdict.wait] if verdict.wait.calls_differ else verdict.waits:
        for number, call in wait.waiting.items():
            what = (
                f"{call.operation}({call.shapes}), collective {call.number} of the process group {call.group.name}"
                if call
                else wait.operation
            )
            callers[what].append(number)
    rarest_first = sorted(callers.items(), key=lambda each: len(each[1]))
    for what, numbers in rarest_first:
        yield _sentence(f"{_located(verdict.run, numbers)} called {what}")
    yield from _stacks(verdict.run, (numbers[0] for _, numbers in rarest_first))


def _never_formed(verdict: Verdict) -> Iterator[str]:
    run, wait = verdict.run, verdict.wait
    yield _sentence(f"{_waiting(verdict)}, meeting at {next(iter(run.values())).meeting}")
    choosers = defaultdict(list)
    for number in wait.waiting:
        choosers[run[number].network].append(number)
    for network, numbers in choosers.items():
        yield _sentence(f"{_located(run, numbers)} chose {network}")
    if wait.awaited:
        yield _sentence(f"{_located(run, wait.awaited)} {'are' if len(wait.awaited) > 1 else 'is'} not in that call")
        yield from _stacks(run, wait.awaited)
    else:
        yield "Each must reach the others' addresses. GLOO_SOCKET_IFNAME and NCCL_SOCKET_IFNAME choose the interface."


def lines_of(verdict: Verdict) -> Iterator[str]:
    run, culprits = verdict.run, verdict.culprits
    who, are = _located(run, culprits), "are" if len(culprits) > 1 else "is"
    pause = f"The longest pause between collectives so far was {verdict.longest_pause:.1f} s."
    if verdict.kind == "never-formed":
        yield "The job hangs: a process group never formed."
        yield from _never_formed(verdict)
    elif verdict.kind == "mismatch":
        yield "The job hangs: its ranks called different collectives."
        yield from _mismatch(verdict)
    elif verdict.kind == "dead":
        yield f"The job hangs: {who} {are} gone."
        yield _sentence(_waiting(verdict))
        yield from _dead(verdict)
    elif verdict.kind == "transport":
        yield "The job hangs: every rank has called the collective, and it does not finish."
        yield _sentence(_waiting(verdict))
        if not any(call and (call.has_begun or call.group.backend == "gloo") for call in verdict.wait.waiting.values()):
            yield "A call only queues the work, so a GPU may be stuck before it. torch's record can't say which."
        yield f"Suspect the network or a GPU. {_NEXT_STEP}"
    elif verdict.kind == "behind":
        yield f"The job hangs: {who} {are} behind, with a collective that was queued and does not finish."
        yield _sentence(_waiting(verdict))
        yield f"The others have got further, so suspect the GPU or the link of {ranks_in_words(culprits)}. {_NEXT_STEP}"
        yield from _stacks(run, culprits)
    elif verdict.kind == "elsewhere":
        yield f"The job waits for a rank that is not on this machine, among {who}."
        yield f"{_sentence(_waiting(verdict))} {pause}"
        yield "With no Ray cluster, the doctor sees one machine. Run it on the job's others too."
    else:
        its = "their" if len(culprits) > 1 else "its"
        is_stuck = verdict.kind == "stuck"
        yield (
            f"The job hangs: {who} {are} stuck in {its} own code."
            if is_stuck
            else f"The job is slow: it waits for {who}."
        )
        yield f"{_sentence(_waiting(verdict))} {pause}"
        yield from filter(None, [verdict.activity])
        yield from _stacks(run, culprits)


def _unseen(run: Run, verdict: Verdict | None) -> list[str]:
    spots = blind_spots(verdict.run if verdict else run, verdict)
    return [f"The doctor can't see all of {ranks_in_words(numbers)}: {reason}." for reason, numbers in spots.items()]


def as_lines(run: Run, verdict: Verdict | None) -> list[str]:
    unseen, ranks = _unseen(run, verdict), f"the {len(run)} that meet at {next(iter(run.values())).meeting}"
    if verdict:
        return [*lines_of(verdict), *unseen]
    if unseen:
        return [f"The doctor can't tell whether a rank is waited for, of {ranks}.", *unseen, *_stacks(run, run)]
    return [f"No rank is waited for, of {ranks}."]


def as_json(run: Run, verdict: Verdict | None) -> dict[str, Any]:
    run, first = verdict.run if verdict else run, next(iter(run.values()))
    unseen = _unseen(run, verdict)
    calls = {
        number: call for wait in (verdict.waits if verdict else ()) for number, call in wait.waiting.items() if call
    }
    return {
        "job": first.job,
        "meeting": first.meeting,
        "verdict": verdict.kind if verdict else "unknown" if unseen else None,
        "unseen": unseen,
        "operation": verdict and verdict.wait.operation,
        "seconds": verdict and round(verdict.wait.seconds, 1),
        "waiting": sorted(verdict.wait.waiting) if verdict else [],
        "awaited": list(verdict.culprits) if verdict else [],
        "ranks": [
            {
                "rank": number,
                "node": rank.node,
                "pid": rank.pid,
                "alive": rank.is_alive,
                "collective": f"{calls[number].operation}({calls[number].shapes})" if number in calls else None,
                "network": rank.network or None,
                "stack": [frame._asdict() for frame in own_frames(rank)],
            }
            for number, rank in run.items()
        ],
    }
