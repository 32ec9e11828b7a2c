"""Reading torch's flight recorder, which lists a rank's last collectives."""

import json
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from rayflake_node.hang.rank import Call, Group

# As torchfrtrace has it, each rank may pass another size to these.
_UNEVEN = ("all_to_all", "scatter", "gather", "all_gather_v", "reduce_scatter_v", "barrier", "all_reduce_barrier")


def _shapes(entry: Mapping[str, Any], operation: str) -> str:
    if operation.startswith(_UNEVEN):
        return ""
    return ", ".join(f"{kind}{size}" for kind, size in zip(entry["input_dtypes"], entry["input_sizes"], strict=False))


def read_recorder(dumps: Sequence[bytes], groups: Mapping[str, list[int]], now: float, since: float) -> dict[str, Any]:
    """The fields of a `Rank`. What was recorded before `since` belongs to a process group that is gone."""
    entries = [entry for dump in dumps for entry in json.loads(dump).get("entries", [])]
    entries = sorted((each for each in entries if each["time_created_ns"] >= since * 1e9), key=_time_of)
    calls: dict[Group, Call] = {}
    last_numbers = {}
    for entry in (entry for entry in entries if not entry["is_p2p"]):
        backend, _, operation = entry["profiling_name"].rpartition(":")
        name, number = entry["process_group"][0], entry["collective_seq_id"]
        group = Group(backend, name, tuple(sorted(groups.get(name, ()))))
        last_numbers[group] = number
        if group.ranks and group not in calls and not entry["retired"] and entry["state"] != "completed":
            calls[group] = Call(group, number, operation, _shapes(entry, operation), now - _time_of(entry))
    times = list(map(_time_of, entries))
    return {
        "calls": tuple(calls.values()),
        "last_numbers": last_numbers,
        "quiet_seconds": now - max(times, default=since),
        "longest_pause": max((later - earlier for earlier, later in pairwise(times)), default=0),
    }


def _time_of(entry: Mapping[str, Any]) -> float:
    return float(entry["time_created_ns"] / 1e9)
