"""Judging a run from several looks at it, a second or so apart."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from rayflake_node.hang.activity import activity_of
from rayflake_node.hang.waits import Run, Wait, root_of, waits_in

# Part of the JSON.
Kind = Literal["stuck", "mismatch", "dead", "never-formed", "behind", "transport", "elsewhere", "slow"]

# A shorter wait is a step like any other.
_NOTABLE_S = 2.0
# A wait is a hang once it is longer than this, and than that many times the run's longest pause so far.
_HUNG_S, _TIMES_THE_LONGEST = 10.0, 3
_SHORTEST_WATCH_S, _LONGEST_WATCH_S = 4.0, 14.0
# For this long, a rank that is waited for may show that it works.
_BENEFIT_S = 3.0


@dataclass(frozen=True)
class Verdict:
    kind: Kind
    run: Run
    wait: Wait
    culprits: tuple[int, ...]
    waits: Sequence[Wait]
    # What shows that a long wait is no hang.
    activity: str | None = None

    @property
    def hangs(self) -> bool:
        return self.kind != "slow"

    @property
    def longest_pause(self) -> float:
        return max(rank.longest_pause for rank in self.run.values())


@dataclass(frozen=True)
class Look:
    # Since the first.
    seconds: float
    run: Run


def _if_it_lasts(run: Run) -> Verdict | None:
    if not (waits := waits_in(run)):
        return None
    wait, culprits = root_of(waits)
    unasked = [number for number in culprits if number not in run and any(r.has_unasked_peers for r in run.values())]
    culprits = tuple(number for number in culprits if number not in unasked)
    is_gone = [number for number in culprits if number not in run or not run[number].is_alive or run[number].is_idle]
    kind: Kind
    if unasked and not culprits and not wait.calls_differ:
        kind, culprits = "elsewhere", tuple(unasked)
    elif wait.kind == "forming":
        kind = "never-formed"
    elif wait.calls_differ or (wait.awaited and not culprits):
        kind, culprits = "mismatch", ()
    elif is_gone:
        kind, culprits = "dead", tuple(is_gone)
    else:
        kind = "behind" if wait.is_queued else "stuck" if culprits else "transport"
    return Verdict(kind, run, wait, culprits, waits)


def is_unusual(seconds: float, run: Run) -> bool:
    return seconds > max(_HUNG_S, _TIMES_THE_LONGEST * max(rank.longest_pause for rank in run.values()))


def _is_hung(verdict: Verdict, seen_for: float) -> bool:
    wait = verdict.wait
    if wait.calls_differ or (verdict.kind == "dead" and wait.seconds >= _NOTABLE_S):
        return True
    # torch records only when a collective began, so any other wait must be seen to last.
    due = _HUNG_S if wait.kind != "collective" else _BENEFIT_S if verdict.kind == "stuck" else 0
    return seen_for >= due and is_unusual(wait.seconds, verdict.run)


def judge(looks: Sequence[Look]) -> tuple[Verdict | None, bool]:
    """The verdict so far, and whether to look again."""
    found = [(look.seconds, verdict) for look in looks if (verdict := _if_it_lasts(look.run))]
    now = looks[-1].seconds
    last = found[-1][1] if found and found[-1][0] == now else None
    lasting = [at for at, each in found if last and (each.kind, each.wait.identity) == (last.kind, last.wait.identity)]
    # The ranks are not asked at the same instant, so one look proves nothing.
    if last and len(lasting) > 1 and _is_hung(last, now - lasting[0]):
        runs = [look.run for look in looks if look.seconds in lasting]
        activity = activity_of(last.culprits, last.wait, runs) if last.kind in ("stuck", "never-formed") else None
        return replace(last, kind="slow", activity=activity) if activity else last, False
    notable = [each for _, each in found if each.kind in ("stuck", "behind") and each.wait.seconds >= _NOTABLE_S]
    slow = replace(max(notable, key=lambda each: each.wait.seconds), kind="slow") if notable else None
    is_first_wait = last is not None and all(each.wait.identity == last.wait.identity for each in notable)
    is_open = is_first_wait and (len(lasting) > 1 or bool(notable))
    return slow, now < (_LONGEST_WATCH_S if is_open else _SHORTEST_WATCH_S)
