"""Reading torch's flight recorder, which lists a rank's last collectives."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from rayflake_node.hang.rank import Call, Group

_Entry = Mapping[str, Any]

# As torchfrtrace has it, each rank may pass another size to these.
_UNEVEN = ("all_to_all", "scatter", "gather", "all_gather_v", "reduce_scatter_v", "barrier", "all_reduce_barrier")
# torch records these too, and never their end.
_NO_COLLECTIVES = ("split", "new_window")


def _backend(entry: _Entry) -> str:
    return str(entry["profiling_name"].partition(":")[0])


def _operation(entry: _Entry) -> str:
    return str(entry["profiling_name"].partition(":")[2])


def _called_at(entry: _Entry) -> float:
    return float(entry["time_created_ns"] / 1e9)


def _finished_at(entry: _Entry) -> float:
    """0 where it is not known. Until an entry is retired, each dump gives its own time."""
    return float(entry["retired"] and (entry.get("time_discovered_completed_ns") or 0) / 1e9)


def _is_over(entry: _Entry) -> bool:
    return bool(entry["retired"] or entry["state"] == "completed")


def _shapes(entry: _Entry) -> str:
    if _operation(entry).startswith(_UNEVEN):
        return ""
    # With NCCL, each rank may add another size to the list that all of them get.
    side = "output" if _operation(entry) == "all_gather" else "input"
    pairs = zip(entry[f"{side}_dtypes"], entry[f"{side}_sizes"], strict=False)
    return ", ".join(f"{kind}{size}" for kind, size in pairs)


def _unseen(backends: Sequence[str] | None, records: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    if backends is None:
        yield "the image is from an older rayflake, which can't read NCCL's record from torch 2.15 on"
        return
    for backend, record in zip(backends, records, strict=True):
        entries = [each for each in record.get("entries", []) if not each["is_p2p"] and each["retired"]]
        if not record.get("pg_config") and not record.get("entries"):
            yield f"torch has no record of the backend {backend}"
        # Gloo's own recorder, up to torch 2.15, retires what has finished and calls nothing completed.
        elif backend != "gloo" and entries and all(each["state"] != "completed" for each in entries):
            yield f"torch records when a collective of the backend {backend} is called, and not whether it finishes"


def read_recorder(
    dumps: Sequence[bytes], backends: Sequence[str] | None, groups: Mapping[str, list[int]], now: float, since: float
) -> dict[str, Any]:
    """The fields of a `Rank`. What was recorded before `since` belongs to a process group that is gone."""
    records: list[dict[str, Any]] = [json.loads(dump) for dump in dumps]
    # Before torch 2.4, a record has the version 1 and other fields.
    records = [{} if record.get("version", "").startswith("1.") else record for record in records]
    entries = [entry for record in records for entry in record.get("entries", []) if _called_at(entry) >= since]
    by_group: dict[Group, list[_Entry]] = defaultdict(list)
    last_end: dict[str, float] = defaultdict(float)
    for entry in sorted(entries, key=_called_at):
        name, backend = entry["process_group"][0], _backend(entry)
        last_end[backend] = max(last_end[backend], _finished_at(entry))
        if groups.get(name) and _operation(entry) not in _NO_COLLECTIVES:
            by_group[Group(backend, name, tuple(sorted(groups[name])))].append(entry)

    def call(group: Group, entry: _Entry) -> Call:
        # A GPU may be many seconds behind the calls. It is no hang while it works them off.
        seconds = now - max(_called_at(entry), last_end[group.backend])
        number, has_begun = entry["collective_seq_id"], entry["state"] == "started"
        return Call(group, number, _operation(entry), _shapes(entry), seconds, _called_at(entry), has_begun)

    calls, finished, last_numbers = [], [], {}
    for group, own in by_group.items():
        if collectives := [entry for entry in own if not entry["is_p2p"]]:
            last_numbers[group] = collectives[-1]["collective_seq_id"]
            # One that raised stays unfinished for ever, while the rank goes on.
            done = max((at for at, entry in enumerate(collectives) if _is_over(entry)), default=-1)
            finished += [call(group, entry) for entry in collectives[: done + 1][-1:]]
            # Coalesced calls share a number, and only the last entry ever finishes.
            unfinished = {entry["collective_seq_id"]: entry for entry in collectives[done + 1 :]}
            calls += [call(group, unfinished[min(unfinished)])] if unfinished else []
    times = sorted(time for entry in entries for time in (_called_at(entry), _finished_at(entry)) if time)
    return {
        "calls": tuple(calls),
        "finished": tuple(finished),
        "last_numbers": last_numbers,
        "has_open_transfer": any(own[-1]["is_p2p"] and not _is_over(own[-1]) for own in by_group.values()),
        "unseen": tuple(_unseen(backends, records)),
        "quiet_seconds": now - max(times, default=since),
        "longest_pause": max((later - earlier for earlier, later in pairwise(times)), default=0),
    }
