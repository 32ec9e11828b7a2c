"""The interface and the address that a rank chose for its process group, as its sockets show them."""

import socket
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from rayflake_node.network.addresses import read_addresses
from rayflake_node.network.links import name_of, read_links
from rayflake_node.network.netlink import address
from rayflake_node.network.sockets import Socket, read_sockets

_CONNECTING, _LISTENING = 2, 10
_ANY = ("0.0.0.0", "::")


def _sockets_of(pid: int, older: Collection[int]) -> list[Socket]:
    targets = set()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(OSError):
            if int(descriptor.name) not in older:
                targets.add(str(descriptor.readlink()))
    every = (each for family in (socket.AF_INET, socket.AF_INET6) for each in read_sockets("tcp", family))
    return [each for each in every if f"socket:[{each.inode}]" in targets]


def _plain(host: str) -> str:
    return host.removeprefix("::ffff:")


def chosen_network(pid: int, older: Collection[int], meeting: str) -> str:
    """`older` are the descriptors that it had before it began."""
    try:
        own, links = _sockets_of(pid, older), read_links()
        interfaces = {address(each.local): name_of(each.link, links) for each in read_addresses()}
    except OSError:
        return "sockets that can't be read"
    # Gloo and NCCL listen at the address that they give to the others. Before that, a rank has only the meeting.
    listening = {each.local[0] for each in own if each.state == _LISTENING and each.local[0] not in _ANY}
    to_meeting = {each.local[0] for each in own if str(each.peer[1]) == meeting.rpartition(":")[2]}
    hosts = sorted(set(map(_plain, listening or to_meeting)))
    chosen = " and ".join(f"{interfaces.get(host, 'no interface')} {host}" for host in hosts) or "no address yet"
    trying = sorted({f"{_plain(each.peer[0])}:{each.peer[1]}" for each in own if each.state == _CONNECTING})
    return chosen + (f", with no answer from {trying[0]}" if trying else "")
