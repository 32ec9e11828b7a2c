"""Asking the kernel over netlink."""

import os
import socket
import struct
from collections.abc import Iterator

ROUTING, SOCKET_DIAGNOSIS = 0, 4

Attributes = dict[int, bytes]

_HEADER = struct.Struct("=IHHII")
_REQUEST, _DUMP = 0x1, 0x300
_ERROR, _DONE = 2, 3
_WITHOUT_FLAGS = 0x3FFF


def records(data: bytes, header: struct.Struct) -> Iterator[tuple[tuple[int, ...], bytes]]:
    """Messages, attributes and next hops all start with their length, and are padded to four bytes."""
    start = 0
    while start + header.size <= len(data):
        length, *fields = header.unpack_from(data, start)
        if length < header.size:
            return
        yield tuple(fields), data[start + header.size : start + length]
        start += length + -length % 4


def attribute_list(data: bytes) -> list[tuple[int, bytes]]:
    return [(kind & _WITHOUT_FLAGS, value) for (kind,), value in records(data, struct.Struct("=HH"))]


def attributes(data: bytes) -> Attributes:
    return dict(attribute_list(data))


def number(value: bytes) -> int:
    return int(struct.unpack({1: "=B", 4: "=I"}[len(value)], value)[0])


def text(value: bytes) -> str:
    return os.fsdecode(value.partition(b"\0")[0])


def address(value: bytes) -> str:
    return socket.inet_ntop(socket.AF_INET if len(value) == 4 else socket.AF_INET6, value)


def ask(protocol: int, kind: int, question: bytes, *, for_all: bool = True) -> list[bytes]:
    answers: list[bytes] = []
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, protocol) as kernel:
        flags = _REQUEST | (_DUMP if for_all else 0)
        kernel.send(_HEADER.pack(_HEADER.size + len(question), kind, flags, 1, 0) + question)
        while True:
            for (answer_kind, *_), body in records(kernel.recv(2**20), _HEADER):
                if answer_kind in (_ERROR, _DONE):
                    if code := -struct.unpack_from("=i", body)[0]:
                        raise OSError(code, os.strerror(code))
                    return answers
                answers.append(body)
                if not for_all:
                    return answers
