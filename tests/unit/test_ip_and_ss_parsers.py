"""The parsers of the stand-ins. tests/e2e/test_ip_and_ss.py compares their output with the real programs'."""

import socket
import struct
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayflake_node.network import ip, sockets, ss
from rayflake_node.network.netlink import attributes
from rayflake_node.network.stand_in import Failure, Unsupported

quick = settings(derandomize=True, max_examples=150, deadline=None, database=None)
WORDS = "- -- -4 -o -br -s -f inet a l r s get show dev up scope default eth0 1 ::1 -tn state listening sport = :22 ( )"
WORDS += " to table main all match 10/8 1/99"


@quick
@given(st.dictionaries(st.integers(0, 2**14 - 1), st.binary(max_size=9)), st.sampled_from([0, 0x8000]))
def test_attributes_come_back_whatever_their_padding_and_flags(given, flag):
    packed = (struct.pack("=HH", 4 + len(value), kind | flag) + value for kind, value in given.items())
    assert attributes(b"".join(each + bytes(-len(each) % 4) for each in packed)) == given


@quick
@given(st.lists(st.sampled_from(WORDS.split()) | st.text(max_size=3), max_size=6))
def test_any_words_are_understood_or_refused_with_a_reason(words):
    for program in (ip, ss):
        try:
            assert isinstance(program.parse(words), program.Query)
        except (Unsupported, Failure) as error:
            assert str(error)


@pytest.mark.parametrize("line", ["a add 10.0.0.1/8 dev lo", "a flush lo", "l s lo up", "r del default"])
def test_no_change_is_mistaken_for_a_question(line):
    with pytest.raises(Unsupported):
        ip.parse(line.split())


@quick
@given(st.ip_addresses(), st.integers(0, 65535))
def test_an_end_in_proc_comes_back(address, port):
    field = "".join(f"{part:08X}" for (part,) in struct.iter_unpack("=I", address.packed)) + f":{port:04X}"
    host, found = sockets.parse_end(field)
    assert (type(address)(host), found) == (address, port)


def test_proc_serves_where_the_kernel_refuses_netlink(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as server:

        def listener():
            (found,) = (each for each in sockets.read_sockets("tcp", socket.AF_INET) if each.local == address)
            return found

        address = server.getsockname()
        expected = replace(listener(), unsent=0)
        # No kernel has this family.
        monkeypatch.setattr(sockets, "SOCKET_DIAGNOSIS", 99)
        assert listener() == expected
