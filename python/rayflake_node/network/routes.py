"""Routes, as `ip route` shows them. The numbers are those of linux/rtnetlink.h."""

import ipaddress
import socket
import struct
from collections.abc import Iterator
from dataclasses import dataclass

from rayflake_node.network.addresses import SCOPES
from rayflake_node.network.links import Links, name_of
from rayflake_node.network.netlink import ROUTING, Attributes, address, ask, attributes, number, records

Prefix = ipaddress.IPv4Network | ipaddress.IPv6Network

_GET_ROUTES = 26
_HEADER = struct.Struct("=BBBxBBBBI")
_DESTINATION, _ORIGIN, _DEVICE, _GATEWAY, _METRIC, _SOURCE, _TUNING, _HOPS = 1, 2, 4, 5, 6, 7, 8, 9
_TABLE, _OTHER_FAMILYS_GATEWAY, _PREFERENCE, _USER = 15, 18, 20, 25
MAIN_TABLE, _SET_AT_BOOT = 254, 3
_CACHED, _NAME_THE_TABLE = 0x200, 0x1000

_KINDS = {2: "local", 3: "broadcast", 4: "anycast", 5: "multicast", 6: "blackhole", 7: "unreachable", 8: "prohibit"}
_PROTOCOLS = {1: "redirect", 2: "kernel", 4: "static", 9: "ra", 12: "bird", 16: "dhcp", 186: "bgp"}
TABLES = {253: "default", MAIN_TABLE: "main", 255: "local"}
_FLAGS = {"dead": 0x1, "onlink": 0x4, "linkdown": 0x10}
_CACHE_FLAGS = {"local": 0x80000000, "mc": 0x20000000, "brd": 0x10000000}
_TUNINGS = {2: "mtu", 3: "window", 8: "advmss", 10: "hoplimit", 11: "initcwnd", 14: "initrwnd"}
_PREFERENCES = {0: "medium", 1: "high", 3: "low"}


def _set_in(flags: int, names: dict[str, int]) -> list[str]:
    return [name for name, bit in names.items() if flags & bit]


def _gateway(facts: Attributes) -> list[str]:
    if other := facts.get(_OTHER_FAMILYS_GATEWAY, b"")[2:]:
        return ["via", "inet" if len(other) == 4 else "inet6", address(other)]
    return ["via", address(facts[_GATEWAY])] if _GATEWAY in facts else []


def _prefix(value: bytes, length: int) -> str:
    return address(value) if length == 8 * len(value) else f"{address(value)}/{length}"


@dataclass(frozen=True)
class Route:
    family: int
    destination_length: int
    origin_length: int
    table: int
    protocol: int
    scope: int
    kind: int
    flags: int
    facts: Attributes

    @property
    def device(self) -> int:
        return number(self.facts.get(_DEVICE, b"\0"))

    @property
    def is_default(self) -> bool:
        return not self.destination_length

    @property
    def destination(self) -> Prefix:
        unspecified = bytes(4 if self.family == socket.AF_INET else 16)
        return ipaddress.ip_network((self.facts.get(_DESTINATION, unspecified), self.destination_length))

    def _words(self, links: Links, *, with_device: bool, with_table: bool) -> Iterator[str]:
        facts = self.facts
        if self.kind in _KINDS:
            yield _KINDS[self.kind]
        yield "default" if self.is_default else _prefix(facts[_DESTINATION], self.destination_length)
        if _ORIGIN in facts:
            yield f"from {_prefix(facts[_ORIGIN], self.origin_length)}"
        yield from _gateway(facts)
        if with_device and self.device:
            yield f"dev {name_of(self.device, links)}"
        if with_table and self.table != MAIN_TABLE:
            yield f"table {TABLES.get(self.table, self.table)}"
        if not self.flags & _CACHED:
            if self.protocol != _SET_AT_BOOT:
                yield f"proto {_PROTOCOLS.get(self.protocol, self.protocol)}"
            if self.scope:
                yield f"scope {SCOPES.get(self.scope, self.scope)}"
        if _SOURCE in facts:
            yield f"src {address(facts[_SOURCE])}"
        if _METRIC in facts:
            yield f"metric {number(facts[_METRIC])}"
        yield from _set_in(self.flags, _FLAGS)
        if _USER in facts:
            yield f"uid {number(facts[_USER])}"

    def describe(self, links: Links, *, with_device: bool = True, with_table: bool = True) -> list[str]:
        lines = [" ".join(self._words(links, with_device=with_device, with_table=with_table)) + " "]
        if self.family == socket.AF_INET and self.flags & _CACHED:
            flags = ",".join(_set_in(self.flags, _CACHE_FLAGS))
            lines.append(f"    cache <{flags}> " if flags else "    cache ")
        for kind, value in attributes(self.facts.get(_TUNING, b"")).items():
            lines[-1] += f"{_TUNINGS[kind]} {number(value)} " if kind in _TUNINGS else ""
        if _PREFERENCE in self.facts:
            lines[-1] += f"pref {_PREFERENCES.get(number(self.facts[_PREFERENCE]))}"
        for (hop_flags, weight, device), rest in records(self.facts.get(_HOPS, b""), struct.Struct("=HBBi")):
            words = [*_gateway(attributes(rest)), f"dev {name_of(device, links)}", f"weight {weight + 1}"]
            lines.append(f"\tnexthop {' '.join(words + _set_in(hop_flags, _FLAGS))} ")
        return lines


def _route(answer: bytes) -> Route:
    family, destination, origin, table, protocol, scope, kind, flags = _HEADER.unpack_from(answer)
    facts = attributes(answer[_HEADER.size :])
    # The header has one byte for it.
    table = number(facts[_TABLE]) if _TABLE in facts else table
    return Route(family, destination, origin, table, protocol, scope, kind, flags, facts)


def read_routes(family: int) -> list[Route]:
    """Those of every table."""
    routes = map(_route, ask(ROUTING, _GET_ROUTES, _HEADER.pack(family, 0, 0, 0, 0, 0, 0, 0)))
    return [each for each in routes if each.family == family and not each.flags & _CACHED]


def route_to(destination: bytes) -> Route:
    """The kernel looks it up, and sends nothing."""
    family, flags = (socket.AF_INET, _NAME_THE_TABLE) if len(destination) == 4 else (socket.AF_INET6, 0)
    question = _HEADER.pack(family, 8 * len(destination), 0, 0, 0, 0, 0, flags)
    question += struct.pack("=HH", 4 + len(destination), _DESTINATION) + destination
    return _route(ask(ROUTING, _GET_ROUTES, question, for_all=False)[0])
