"""From what a running job asks of Ray to the reason why it will not get it. Work that only waits its turn has none."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from rayflake.jobs.inside.demand import Demand, Resources, Work
from rayflake.jobs.report import Reason

_CONTROLLER, _TRAIN_WORKER = "TrainController", "RayTrainWorker"
# Every node has these, and Ray's libraries ask for a thousandth of one to choose a node.
_LEAST = 0.002
_ROUNDING = 1e-6
_MOST_REASONS = 3
_WAITING = "PENDING_CREATION", "RESTARTING", "PENDING_NODE_ASSIGNMENT"


class _Claim(NamedTuple):
    """A request, or what has been granted."""

    kind: str
    title: str
    is_own: bool
    # Each with its node, once it has one.
    bundles: list[tuple[str | None, Resources]]
    # Ray has tried to place it.
    is_refused: bool = False

    @property
    def total(self) -> Resources:
        return _sum(resources for _, resources in self.bundles)


def _sum(amounts: Iterable[Resources]) -> Resources:
    total: Resources = {}
    for name, amount in (item for each in amounts for item in each.items()):
        total[name] = total.get(name, 0) + amount
    return total


def _claim_of(work: Work, demand: Demand) -> Iterator[_Claim]:
    resources = work.required_resources or {}
    # What runs in a placement group takes from the group, under other names.
    if any(resources.values()) and not any("_group_" in name for name in resources):
        kind, title = ("actor", work.class_name) if work.type == "ACTOR" else ("task", work.name)
        yield _Claim(kind, f"the {kind} {title}", work.job_id == demand.job_id, [(work.node_id, resources)])


def _claims(demand: Demand, group_states: Sequence[str], work_states: Sequence[str]) -> list[_Claim]:
    claims = [
        _Claim(
            "group",
            "a placement group",
            group.creator_job_id == demand.job_id,
            [(bundle.node_id, bundle.unit_resources) for bundle in group.bundles],
            bool(group.stats and group.stats.scheduling_state in ("INFEASIBLE", "NO_RESOURCES")),
        )
        for group in demand.groups
        if group.state in group_states
    ]
    for work in (*demand.actors, *demand.tasks):
        claims += _claim_of(work, demand) if work.state in work_states else ()
    return claims


def _room(demand: Demand, taken: Iterable[_Claim]) -> list[Resources]:
    room = {node.node_id: dict(node.resources_total) for node in demand.nodes}
    for node, resources in (bundle for claim in taken for bundle in claim.bundles):
        for name in resources.keys() & room.get(node or "", {}).keys():
            room[str(node)][name] -= resources[name]
    return list(room.values())


def _fits(request: _Claim, room: Sequence[Resources]) -> bool:
    room = [dict(node) for node in room]
    for _, asked in sorted(request.bundles, key=lambda each: (each[1].get("GPU", 0), each[1].get("CPU", 0)))[::-1]:
        # GPUs are the scarcest, so a node without them is tried first.
        nodes = sorted(room, key=lambda node: node.get("GPU", 0))
        node = next((n for n in nodes if all(n.get(k, 0) + _ROUNDING >= amount for k, amount in asked.items())), None)
        if node is None:
            return False
        node.update({name: node.get(name, 0) - amount for name, amount in asked.items()})
    return True


def _amount(name: str, amount: float) -> str:
    if name == "memory":
        return f"{amount / 2**30:.3g} GiB of memory"
    return f"{amount:g} {name}{'s' * (amount != 1)}" if name in ("CPU", "GPU") else f"{amount:g} of `{name}`"


def _in_words(resources: Resources, names: Sequence[str]) -> str:
    return " and ".join(_amount(name, round(resources.get(name, 0), 3)) for name in names)


def _names_in(request: _Claim, demand: Demand) -> list[str]:
    """Those worth telling: a mere choice of node is, if no node has it."""
    total, there = request.total, _sum(node.resources_total for node in demand.nodes)
    each = {name: total[name] / len(request.bundles) for name in total if total[name]}
    names = [name for name in each if each[name] > _LEAST or name not in there] or list(each)
    return sorted(names, key=lambda name: (name != "GPU", name != "CPU", name))


def _asking(request: _Claim, names: Sequence[str]) -> str:
    parts = [resources for _, resources in request.bundles]
    each = f" of {_in_words(parts[0], names)} each" if parts[1:] == parts[:-1] else ""
    split = f", in {len(parts)} bundles{each}" if len(parts) > 1 else ""
    return f"It waits for {_in_words(request.total, names)} for {request.title}{split}"


def _beyond_the_cluster(request: _Claim, demand: Demand) -> Reason:
    names, nodes = _names_in(request, demand), [node.resources_total for node in demand.nodes]
    total, asked = _sum(nodes), request.total
    text = f"{_asking(request, names)}, and the cluster has {_in_words(total, names)}"
    advice = "Unless it is growing, ask for less, or submit with more --workers, --cpus or --gpus."
    if all(total.get(name, 0) >= asked[name] for name in names):
        largest = {name: max(node.get(name, 0) for node in nodes) for name in names}
        having = sum(all(node.get(name) for name in names) for node in nodes)
        text += f", on {having} node{'s' * (having != 1)} with at most {_in_words(largest, names)} each"
    if _fits(request, nodes):
        advice = "No nodes meet the group's strategy or labels. Change those, or submit with other workers."
    return Reason("too-few-resources", text, advice)


def _held(request: _Claim, demand: Demand, taken: Sequence[_Claim], by: str, advice: str) -> Reason:
    names = _names_in(request, demand)
    total, used = _sum(node.resources_total for node in demand.nodes), _sum(claim.total for claim in taken)
    has = f"The cluster has {_in_words(total, names)}, of which {by} hold {_in_words(used, names)}"
    return Reason("resources-held", f"{_asking(request, names)}. {has}", advice)


def _waits_for_train_workers(demand: Demand) -> bool:
    own = Counter(each.class_name for each in demand.actors if each.job_id == demand.job_id and each.state == "ALIVE")
    return bool(own[_CONTROLLER] and not own[_TRAIN_WORKER])


def _reason_for(request: _Claim, demand: Demand, granted: Sequence[_Claim]) -> Reason | None:
    # Ray doesn't list a group's strategy. Nor does it list a short task in time, which may hold what seems free.
    is_misplaced = request.is_refused and not demand.tasks and _fits(request, _room(demand, granted))
    if is_misplaced or not _fits(request, _room(demand, ())):
        return _beyond_the_cluster(request, demand)
    names = set(_names_in(request, demand))
    granted = [claim for claim in granted if claim.total.keys() & names]
    others = [claim for claim in granted if not claim.is_own]
    if not _fits(request, _room(demand, others)):
        return _held(request, demand, others, "other jobs", "`rayflake list` shows them.")
    # A task ends by itself. So does a trial, unless all that it does is wait for its workers.
    trials_end = request.kind == "group" and not _waits_for_train_workers(demand)
    own = [claim for claim in granted if claim.is_own and claim.kind != "task"]
    if trials_end or _fits(request, _room(demand, [*others, *own])):
        return None
    by, advice = "its own actors", "Start fewer, or ask for less for each."
    if any(claim.kind == "group" for claim in own) and request.kind == "group":
        by, advice = "its own trials", "Leave room for their Train workers: set max_concurrent_trials in TuneConfig."
    elif any(claim.kind == "group" for claim in own):
        by, advice = "its own workers", "Leave some free, as Ray Data needs beside Train, or submit with more --cpus."
    return _held(request, demand, [*others, *own], by + " and other jobs" * bool(others), advice)


def _shape_of(claim: _Claim) -> str:
    return repr((claim.title, [sorted(resources.items()) for _, resources in claim.bundles]))


def shortages(demand: Demand) -> tuple[Reason, ...]:
    granted = _claims(demand, ["CREATED"], ["ALIVE", "RUNNING"])
    waiting = _claims(demand, ["PENDING", "RESCHEDULING"], _WAITING)
    requests = {_shape_of(each): each for each in waiting if each.is_own}
    # More of what it has already, as further trials are, is seldom what stops it.
    novel = requests.keys() - {_shape_of(each) for each in granted if each.is_own}
    for shapes in (novel, requests.keys() - novel):
        if reasons := list(filter(None, (_reason_for(requests[shape], demand, granted) for shape in sorted(shapes)))):
            return tuple(dict.fromkeys(reasons))[:_MOST_REASONS]
    return ()
