"""The interfaces' addresses, as `ip address` shows them. The numbers are those of linux/if_addr.h."""

import socket
import struct
from dataclasses import dataclass

from rayflake_node.network.netlink import ROUTING, Attributes, address, ask, attributes, number, text

SCOPES = {0: "global", 200: "site", 253: "link", 254: "host", 255: "nowhere"}

_GET_ADDRESSES = 22
_HEADER = struct.Struct("=BBBBI")
_PEER, _LOCAL, _LABEL, _BROADCAST, _LIFETIMES, _ALL_FLAGS, _METRIC = 1, 2, 3, 4, 6, 8, 9
_PERMANENT, _FOREVER = 0x80, 0xFFFFFFFF
_FLAGS = {
    "secondary": 0x1,
    "nodad": 0x2,
    "optimistic": 0x4,
    "dadfailed": 0x8,
    "home": 0x10,
    "deprecated": 0x20,
    "tentative": 0x40,
    "mngtmpaddr": 0x100,
    "noprefixroute": 0x200,
    "autojoin": 0x400,
    "stable-privacy": 0x800,
}


@dataclass(frozen=True)
class Address:
    family: int
    prefix_length: int
    flags: int
    scope: str
    link: int
    facts: Attributes

    @property
    def local(self) -> bytes:
        return self.facts.get(_LOCAL) or self.facts[_PEER]

    @property
    def brief(self) -> str:
        local = self.local
        peer = self.facts.get(_PEER, local)
        ends = address(local) if peer == local else f"{address(local)} peer {address(peer)}"
        metric = f" metric {number(self.facts[_METRIC])}" if _METRIC in self.facts else ""
        return f"{ends}/{self.prefix_length}{metric}"

    def describe(self) -> list[str]:
        is_version_4 = self.family == socket.AF_INET
        words = ["inet" if is_version_4 else "inet6", self.brief]
        words += ["brd", address(self.facts[_BROADCAST])] if _BROADCAST in self.facts else []
        words += ["scope", self.scope]
        flags = [name for name, bit in _FLAGS.items() if self.flags & bit]
        if not self.flags & _PERMANENT:
            flags.insert(sum(bool(self.flags & bit) for bit in _FLAGS.values() if bit < _PERMANENT), "dynamic")
        words += ["temporary" if name == "secondary" and not is_version_4 else name for name in flags]
        lines = [f"    {' '.join(words)} {text(self.facts.get(_LABEL, b''))}"]
        if _LIFETIMES in self.facts:
            seconds = struct.unpack_from("=II", self.facts[_LIFETIMES])
            preferred, valid = ("forever" if each == _FOREVER else f"{each}sec" for each in seconds)
            lines.append(f"       valid_lft {valid} preferred_lft {preferred}")
        return lines


def read_addresses() -> list[Address]:
    found = []
    for answer in ask(ROUTING, _GET_ADDRESSES, bytes(_HEADER.size)):
        family, prefix_length, flags, scope, link = _HEADER.unpack_from(answer)
        facts = attributes(answer[_HEADER.size :])
        if family in (socket.AF_INET, socket.AF_INET6):
            flags = number(facts[_ALL_FLAGS]) if _ALL_FLAGS in facts else flags
            found.append(Address(family, prefix_length, flags, SCOPES.get(scope, str(scope)), link, facts))
    return found
