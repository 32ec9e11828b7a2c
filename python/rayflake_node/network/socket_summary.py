"""What `ss -s` shows."""

import socket
from collections.abc import Iterator
from pathlib import Path

from rayflake_node.network.sockets import read_sockets

_ESTABLISHED, _CLOSE_WAIT = 1, 8


def _counters() -> dict[str, dict[str, int]]:
    files = (Path("/proc/net", name) for name in ("sockstat", "sockstat6"))
    lines = (line.split() for file in files if file.exists() for line in file.read_text().splitlines())
    return {name.rstrip(":"): dict(zip(rest[::2], map(int, rest[1::2]), strict=True)) for name, *rest in lines}


def summary_lines() -> Iterator[str]:
    counters = _counters()
    in_use = {
        kind: [counters.get(name, {}).get("inuse", 0) for name in (kind, f"{kind}6")]
        for kind in ("RAW", "UDP", "TCP", "FRAG")
    }
    in_use["INET"] = [sum(column) for column in zip(in_use["RAW"], in_use["UDP"], in_use["TCP"], strict=True)]
    tcp = counters["TCP"]
    total = tcp["alloc"] + tcp["tw"]
    sockets = read_sockets("tcp", socket.AF_INET) + read_sockets("tcp", socket.AF_INET6)
    established = sum(each.state in (_ESTABLISHED, _CLOSE_WAIT) for each in sockets)
    yield f"Total: {counters['sockets']['used']}"
    yield (
        f"TCP:   {total} (estab {established}, closed {total - sum(in_use['TCP'])}, "
        f"orphaned {tcp['orphan']}, timewait {tcp['tw']})"
    )
    yield from ("", "Transport Total     IP        IPv6")
    for kind in ("RAW", "UDP", "TCP", "INET", "FRAG"):
        yield f"{kind}\t  " + " ".join(f"{count:<9}" for count in (sum(in_use[kind]), *in_use[kind]))
    yield ""
