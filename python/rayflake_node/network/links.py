"""Network interfaces, as `ip link` shows them. The numbers are those of linux/if_link.h and linux/if.h."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

from rayflake_node.network.netlink import ROUTING, Attributes, address, ask, attribute_list, attributes, number, text

_GET_LINKS = 18
_HEADER = struct.Struct("=BxHiII")
_ADDRESS, _BROADCAST, _NAME, _MTU, _PARENT, _QDISC, _MASTER, _QUEUE_LENGTH = 1, 2, 3, 4, 5, 6, 10, 13
_STATE, _MODE, _COUNTERS, _GROUP, _PARENTS_NAMESPACE, _OTHER_NAMES = 16, 17, 23, 27, 37, 52

_UP, _POINT_TO_POINT, _RUNNING = 0x1, 0x10, 0x40
_FLAGS = {
    "LOOPBACK": 0x8,
    "BROADCAST": 0x2,
    "POINTOPOINT": _POINT_TO_POINT,
    "MULTICAST": 0x1000,
    "NOARP": 0x80,
    "ALLMULTI": 0x200,
    "PROMISC": 0x100,
    "MASTER": 0x400,
    "SLAVE": 0x800,
    "DYNAMIC": 0x8000,
    "UP": _UP,
    "LOWER_UP": 0x10000,
    "DORMANT": 0x20000,
}
_STATES = ("UNKNOWN", "NOTPRESENT", "DOWN", "LOWERLAYERDOWN", "TESTING", "DORMANT", "UP")
_TUNNELS = {768: "ipip", 769: "tunnel6", 776: "sit", 778: "gre", 823: "gre6"}
_HARDWARE = {1: "ether", 32: "infiniband", 772: "loopback", 65534: "none"} | _TUNNELS
# Each column's place in rtnl_link_stats64.
_RECEIVED = {"bytes": 2, "packets": 0, "errors": 4, "dropped": 6, "missed": 15, "mcast": 8}
_SENT = {"bytes": 3, "packets": 1, "errors": 5, "dropped": 7, "carrier": 17, "collsns": 9}


@dataclass(frozen=True)
class Link:
    index: int
    hardware: int
    flags: int
    facts: Attributes

    @property
    def name(self) -> str:
        return text(self.facts[_NAME])

    @property
    def other_names(self) -> list[str]:
        return [text(name) for _, name in attribute_list(self.facts.get(_OTHER_NAMES, b""))]

    @property
    def is_up(self) -> bool:
        return bool(self.flags & _UP)

    @property
    def state(self) -> str:
        return _STATES[self.number(_STATE)]

    def number(self, fact: int) -> int:
        return number(self.facts.get(fact, b"\0"))

    def hardware_address(self, fact: int = _ADDRESS) -> str:
        value = self.facts.get(fact, b"")
        return address(value) if value and self.hardware in _TUNNELS else value.hex(":")


Links = dict[int, Link]


def read_links() -> Links:
    links = {}
    for answer in ask(ROUTING, _GET_LINKS, bytes(_HEADER.size)):
        _, hardware, index, flags, _ = _HEADER.unpack_from(answer)
        links[index] = Link(index, hardware, flags, attributes(answer[_HEADER.size :]))
    return links


def name_of(index: int, links: Links) -> str:
    return links[index].name if index in links else f"if{index}"


def _parent(link: Link, links: Links) -> Link | None:
    return None if _PARENTS_NAMESPACE in link.facts else links.get(link.number(_PARENT))


def _full_name(link: Link, links: Links) -> str:
    if _PARENT not in link.facts:
        return link.name
    parent, index = _parent(link, links), link.number(_PARENT)
    return f"{link.name}@{parent.name if parent else f'if{index}' if index else 'NONE'}"


def _flags(link: Link, links: Links) -> str:
    parent = _parent(link, links)
    names = ["NO-CARRIER"] if link.is_up and not link.flags & _RUNNING else []
    names += [name for name, bit in _FLAGS.items() if link.flags & bit]
    names += ["M-DOWN"] if parent and not parent.is_up else []
    return f"<{','.join(names)}>"


def brief_start(link: Link, links: Links) -> str:
    return f"{_full_name(link, links):16} {link.state:14} "


def brief_link(link: Link, links: Links) -> str:
    return brief_start(link, links) + f"{link.hardware_address()} {_flags(link, links)} ".lstrip()


def describe_link(link: Link, links: Links, *, with_mode: bool, with_hardware: bool) -> list[str]:
    words = [f"{link.index}: {_full_name(link, links)}: {_flags(link, links)} mtu {link.number(_MTU)}"]
    words += [f"qdisc {text(link.facts[_QDISC])}"] if _QDISC in link.facts else []
    words += [f"master {name_of(link.number(_MASTER), links)}"] if _MASTER in link.facts else []
    words += [f"state {link.state}"]
    words += [f"mode {'DORMANT' if link.number(_MODE) else 'DEFAULT'}"] if with_mode else []
    words += [f"group {link.number(_GROUP) or 'default'}"]
    words += [f"qlen {length}"] if (length := link.number(_QUEUE_LENGTH)) else []
    lines = [" ".join(words)]
    if with_hardware:
        lines.append(f"    link/{_HARDWARE.get(link.hardware, f'[{link.hardware}]')} {link.hardware_address()}")
        if _BROADCAST in link.facts:
            lines[-1] += f" {'peer' if link.flags & _POINT_TO_POINT else 'brd'} {link.hardware_address(_BROADCAST)}"
    if _PARENTS_NAMESPACE in link.facts:
        lines[-1] += f" link-netnsid {link.number(_PARENTS_NAMESPACE)}"
    return lines


def describe_other_names(link: Link) -> list[str]:
    return [f"    altname {name}" for name in link.other_names]


def describe_counters(link: Link) -> Iterator[str]:
    counters = struct.unpack_from("=18Q", link.facts[_COUNTERS])
    rows = [[str(counters[place]) for place in columns.values()] for columns in (_RECEIVED, _SENT)]
    widths = [max(least, *map(len, column)) for least, *column in zip((10, 7, 6, 7, 7, 7), *rows, strict=True)]

    def aligned(cells: list[str]) -> str:
        return " ".join(cell.rjust(width) for cell, width in zip(cells, widths, strict=True))

    for direction, columns, row in zip(("RX:", "TX:"), (_RECEIVED, _SENT), rows, strict=True):
        yield f"    {direction}{aligned(list(columns))[len(direction) :]}"
        yield f"    {aligned(row)} "
