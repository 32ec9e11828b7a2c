"""The stand-in for `ss`."""

import re
import socket
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from rayflake_node.network.socket_summary import summary_lines
from rayflake_node.network.sockets import Socket, read_holders, read_sockets
from rayflake_node.network.stand_in import Unsupported, run_stand_in

FORMS = """\
  ss [-t] [-u] [-l|-a] [-n] [-p] [-4|-6] [-H] [state STATE] [sport|dport = :PORT]
  ss -s"""

_LONG_OPTIONS = {
    "--tcp": "t",
    "--udp": "u",
    "--listening": "l",
    "--all": "a",
    "--numeric": "n",
    "--processes": "p",
    "--ipv4": "4",
    "--ipv6": "6",
    "--no-header": "H",
    "--summary": "s",
}
# In the kernel's order, from 1: each state's name in a filter, and in the table.
_STATES = {
    "established": "ESTAB",
    "syn-sent": "SYN-SENT",
    "syn-recv": "SYN-RECV",
    "fin-wait-1": "FIN-WAIT-1",
    "fin-wait-2": "FIN-WAIT-2",
    "time-wait": "TIME-WAIT",
    "closed": "UNCONN",
    "close-wait": "CLOSE-WAIT",
    "last-ack": "LAST-ACK",
    "listening": "LISTEN",
    "closing": "CLOSING",
}
_FILTER = re.compile(r"(?:state (\S+) ?)?(?:(\( ?)?([sd]port) (?:(?:==?|eq) )?:?([0-9]{1,5})(?(2) ?\)))?")


@dataclass(frozen=True)
class Query:
    letters: frozenset[str]
    state: str | None = None
    # "sport" or "dport", and the number.
    port: tuple[str, int] | None = None

    @property
    def protocols(self) -> list[str]:
        return [name for name in ("udp", "tcp") if name[0] in self.letters] or ["udp", "tcp"]

    @property
    def families(self) -> list[int]:
        both = {"4": socket.AF_INET, "6": socket.AF_INET6}
        return [family for letter, family in both.items() if letter in self.letters] or list(both.values())

    def wants(self, found: Socket) -> bool:
        if self.port and (found.local if self.port[0] == "sport" else found.peer)[1] != self.port[1]:
            return False
        state = list(_STATES)[found.state - 1]
        if self.state or "a" in self.letters:
            return self.state in (None, state)
        if "l" in self.letters:
            return state in ("listening", "closed")
        return state not in ("listening", "closed", "time-wait", "syn-recv")


def parse(words: Sequence[str]) -> Query:
    letters: set[str] = set()
    for word in (word for word in words if word.startswith("-")):
        given = _LONG_OPTIONS.get(word, word[1:])
        if not given or not set(given) <= set(_LONG_OPTIONS.values()):
            raise Unsupported(word)
        letters.update(given)
    condition = " ".join(part for word in words if not word.startswith("-") for part in word.split())
    found = _FILTER.fullmatch(condition)
    if not found or found[1] not in (None, *_STATES):
        raise Unsupported(condition)
    if "s" in letters and (condition or len(letters) > 1):
        raise Unsupported(" ".join(words))
    return Query(frozenset(letters), found[1], (found[3], int(found[4])) if found[3] else None)


def _end(query: Query, found: Socket, end: tuple[str, int], device: int = 0) -> list[str]:
    host, port = end[0], str(end[1] or "*")
    if ":" in host:
        host = "*" if host == "::" and found.takes_both_families else f"[{host}]"
    with suppress(OSError):
        host += f"%{socket.if_indextoname(device)}" if device else ""
    with suppress(OSError):
        port = port if "n" in query.letters else socket.getservbyport(end[1], found.protocol)
    return [host, port]


def _table(query: Query) -> Iterator[str]:
    holders = read_holders() if "p" in query.letters else {}
    rows = [["Netid", "State", "Recv-Q", "Send-Q", "Local Address", "Port", "Peer Address", "Port", "Process"]]
    rows = [] if "H" in query.letters else rows
    for protocol in query.protocols:
        for found in filter(query.wants, (each for one in query.families for each in read_sockets(protocol, one))):
            users = f"users:({','.join(holders[found.inode])})" if found.inode in holders else ""
            ends = _end(query, found, found.local, found.device) + _end(query, found, found.peer)
            state = list(_STATES.values())[found.state - 1]
            rows.append([protocol, state, str(found.received), str(found.unsent), *ends, users])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    # Scripts count columns, and the real program drops one that has the same in every row.
    shown = [0] * (len(query.protocols) > 1) + [1] * (not query.state) + [2, 3]
    for row in rows:
        cells = [row[at].ljust(widths[at]) for at in shown]
        cells += [f"{row[at].rjust(widths[at])}:{row[at + 1].ljust(widths[at + 1])}" for at in (4, 6)]
        yield " ".join([*cells, row[8]]).rstrip()


def lines_for(words: Sequence[str]) -> Iterator[str]:
    query = parse(words)
    if query.letters.isdisjoint("stu46"):
        print("ss: this stand-in lists TCP and UDP sockets alone.", file=sys.stderr)
    return summary_lines() if "s" in query.letters else _table(query)


def main() -> int:
    return run_stand_in("ss", FORMS, lines_for)
