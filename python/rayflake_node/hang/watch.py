"""Looking at every run of a cluster, or of this machine, until each can be judged."""

import pickle
import socket
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from rayflake_node.doctor.connection import connected, has_local_cluster
from rayflake_node.hang.collect import dumps_here, ranks_here
from rayflake_node.hang.rank import Rank
from rayflake_node.hang.verdict import Look, Verdict, judge
from rayflake_node.hang.waits import Run, runs_in

_PAUSE_S = 1.0
# The first answer waits for a new worker on each node.
_NODES_SECONDS = 45.0


@dataclass(frozen=True)
class Nodes:
    names: list[str]
    # Calls a function on the named nodes, each with its own argument. One that doesn't answer is left out.
    call: Callable[[Callable[[Any], Any], Mapping[str, Any]], dict[str, Any]]
    # What asks a node's ranks.
    ask: Callable[[str], list[Rank]] = ranks_here


@contextmanager
def reaching(address: str | None) -> Iterator[Nodes]:
    if address is None and not has_local_cluster():
        yield Nodes(
            [socket.gethostname()],
            lambda work, given: {name: work(each) for name, each in given.items()},
            partial(ranks_here, is_only_node=True),
        )
        return
    # `submit` asks again and again, and the dashboard lists no driver of such a namespace among its jobs.
    with connected(address or "auto", "_ray_internal_rayflake") as nodes:
        import ray

        places = {node.name: node.placement() for node in nodes}

        def call(work: Callable[[Any], Any], given: Mapping[str, Any]) -> dict[str, Any]:
            # It asks for no resource, so it runs beside a job that holds them all.
            task = ray.remote(num_cpus=0, max_retries=0)(work)
            pending = {
                name: task.options(**places[name]).remote(each) for name, each in given.items() if name in places
            }
            deadline, answers = time.monotonic() + _NODES_SECONDS, {}
            for name, reference in pending.items():
                try:
                    answers[name] = ray.get(reference, timeout=max(deadline - time.monotonic(), 0.1))
                except ray.exceptions.RayError:
                    del places[name]
            return answers

        yield Nodes(list(places), call)


@dataclass(frozen=True)
class Findings:
    runs: list[tuple[Run, Verdict | None]]
    silent_nodes: list[str]


def watch(nodes: Nodes, job: str | None) -> Findings:
    looks: dict[object, list[Look]] = defaultdict(list)
    settled: dict[object, Verdict | None] = {}
    begun = None
    while True:
        answers = nodes.call(nodes.ask, {name: name for name in nodes.names})
        begun = begun or time.monotonic()
        runs = runs_in(rank for ranks in answers.values() for rank in ranks if job in (None, rank.job))
        for key in runs.keys() - settled.keys():
            looks[key].append(Look(time.monotonic() - begun, runs[key]))
            verdict, looks_again = judge(looks[key])
            if not looks_again:
                settled[key] = verdict
        if runs.keys() <= settled.keys():
            judged = [(looks[key][-1].run, verdict) for key, verdict in settled.items()]
            return Findings(judged, [name for name in nodes.names if name not in answers])
        time.sleep(_PAUSE_S)


def write_dumps(nodes: Nodes, run: Run, verdict: Verdict | None, folder: Path) -> set[int]:
    """For torchfrtrace, of the backend that is waited in or else of the busiest. Returns the ranks that gave none."""
    pids = defaultdict(list)
    for rank in run.values():
        pids[rank.node].append(rank.pid)
    answers = nodes.call(dumps_here, pids)
    by_backend: dict[str, dict[int, bytes]] = defaultdict(dict)
    sizes: Counter[str] = Counter()
    for rank in run.values():
        for dump in answers.get(rank.node, {}).get(rank.pid, ()):
            entries = pickle.loads(dump).get("entries", [])
            backend = entries[0]["profiling_name"].partition(":")[0] if entries else ""
            by_backend[backend][rank.number] = dump
            sizes[backend] += len(entries)
    waited_in = [call.group.backend for call in verdict.wait.waiting.values() if call] if verdict else []
    chosen = next(iter(waited_in or [backend for backend, _ in sizes.most_common()]), "")
    folder.mkdir(parents=True, exist_ok=True)
    # A rank that has called nothing has an empty one.
    dumps = by_backend[""] | by_backend[chosen]
    for number, dump in dumps.items():
        (folder / f"rank_{number}").write_bytes(dump)
    return run.keys() - dumps.keys()
