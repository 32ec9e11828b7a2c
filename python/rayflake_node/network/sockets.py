"""The TCP and UDP sockets of this network namespace, and who holds them."""

import os
import socket
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rayflake_node.network.netlink import SOCKET_DIAGNOSIS, address, ask, attributes

# linux/inet_diag.h
_BY_FAMILY, _EVERY_STATE, _VERSION_6_ONLY = 20, 0xFFF, 11
_QUESTION = struct.Struct("=BBxxI48x")
_ANSWER = struct.Struct("=xBxx2s2s16s16sI8x4xII4xI")
_PROTOCOLS = {"tcp": socket.IPPROTO_TCP, "udp": socket.IPPROTO_UDP}


@dataclass(frozen=True)
class Socket:
    protocol: str
    state: int
    received: int
    unsent: int
    local: tuple[str, int]
    peer: tuple[str, int]
    inode: int
    device: int = 0
    takes_both_families: bool = False


def _from_netlink(protocol: str, family: int) -> Iterator[Socket]:
    size = 4 if family == socket.AF_INET else 16
    for answer in ask(SOCKET_DIAGNOSIS, _BY_FAMILY, _QUESTION.pack(family, _PROTOCOLS[protocol], _EVERY_STATE)):
        state, port, peer_port, host, peer_host, device, received, unsent, inode = _ANSWER.unpack_from(answer)
        local = address(host[:size]), int.from_bytes(port, "big")
        peer = address(peer_host[:size]), int.from_bytes(peer_port, "big")
        takes_both = attributes(answer[_ANSWER.size :]).get(_VERSION_6_ONLY) == b"\0"
        yield Socket(protocol, state, received, unsent, local, peer, inode, device, takes_both)


def parse_end(field: str) -> tuple[str, int]:
    """/proc writes an address as 32-bit numbers in the machine's own byte order."""
    host, port = field.split(":")
    parts = [int(host[start : start + 8], 16) for start in range(0, len(host), 8)]
    return address(struct.pack(f"={len(parts)}I", *parts)), int(port, 16)


def _from_proc(protocol: str, family: int) -> Iterator[Socket]:
    table = Path("/proc/net", protocol if family == socket.AF_INET else f"{protocol}6")
    for line in table.read_text().splitlines()[1:] if table.exists() else []:
        _, local, peer, state, queues, _, _, _, _, inode, *_ = line.split()
        unsent, received = (int(each, 16) for each in queues.split(":"))
        yield Socket(protocol, int(state, 16), received, unsent, parse_end(local), parse_end(peer), int(inode))


def read_sockets(protocol: str, family: int) -> list[Socket]:
    try:
        return list(_from_netlink(protocol, family))
    except OSError:
        # The kernel lacks that module. /proc tells all but a listener's backlog, device and families.
        return list(_from_proc(protocol, family))


def read_holders() -> dict[int, list[str]]:
    """For each socket's inode, those processes with it that we may look into."""
    holders: dict[int, list[str]] = {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            name = os.fsdecode((process / "comm").read_bytes()).removesuffix("\n")
            for descriptor in (process / "fd").iterdir():
                with suppress(OSError):
                    kind, _, inode = str(descriptor.readlink()).partition(":")
                    if kind == "socket":
                        holder = f'("{name}",pid={process.name},fd={descriptor.name})'
                        holders.setdefault(int(inode.strip("[]")), []).insert(0, holder)
    return holders
