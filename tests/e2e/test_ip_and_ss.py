"""The image's stand-ins against Debian's `ip` and `ss`, in a network of their own that has no way out."""

import re
import shlex
import subprocess
import sys

import pytest

from support.nix import ROOT
from support.process import run

LAUNCHERS = ROOT / "python/rayflake_make/data/rootfs/common/usr/sbin"

# eth0's other end is in another namespace, as a container's is.
NETWORK = """
echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad
ip link set lo up
ip link add v0 type veth peer name v1
ip link add eth0 type veth peer name outer netns "$1"
ip link add idle type veth peer name lonely
ip link add br0 type bridge
ip link property add dev v0 altname enp0s5
ip link set v1 master br0
for link in v0 v1 eth0 lonely; do ip link set $link up; done
ip address add 10.1.2.3/24 brd + dev v0 metric 100
ip address add 10.1.2.4/24 dev v0 label v0:1
ip address add 10.9.0.1 peer 10.9.0.2/32 dev v0 valid_lft 9000 preferred_lft 8000 noprefixroute
ip address add 10.4.0.2/16 dev eth0
ip address add fd00::2/64 dev v0 nodad
ip route add default via 10.1.2.1 metric 5 proto dhcp src 10.1.2.3
ip route add blackhole 10.7.0.0/16
ip route add 10.8.0.0/16 via 10.1.2.1 proto static mtu 1400 onlink dev v0
ip route add 10.6.0.0/16 nexthop via 10.1.2.1 nexthop via 10.1.2.9 weight 3
ip route add 10.3.0.0/16 via inet6 fd00::1
ip route add default via fd00::1
ip route add default via 10.4.0.1 table 7
until ip link show v0 | grep -q 'state UP' && ip link show lonely | grep -q NO-CARRIER; do sleep 0.05; done
exec "$2" -c "$3"
"""
SOCKETS = """
import socket, sys
held = [
    socket.create_server(("0.0.0.0", 8265), backlog=7),
    socket.create_server(("127.0.0.1", 22)),
    socket.create_server(("::", 6379), family=socket.AF_INET6, dualstack_ipv6=True),
    socket.create_server(("::", 8080), family=socket.AF_INET6),
    socket.socket(type=socket.SOCK_DGRAM),
]
held[-1].bind(("10.1.2.3", 5000))
held += [socket.create_connection(end) for end in (("127.0.0.1", 8265), ("127.0.0.1", 6379), ("::1", 8080))]
held[-1].send(b"unread")
socket.create_connection(("127.0.0.1", 22)).close()
held[1].accept()[0].close()
print("ready", flush=True)
sys.stdin.read()
"""


@pytest.fixture(scope="module")
def inside():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["unshare", "--net", "sh", "-c", "echo; exec cat"], **pipes) as outer:
        outer.stdout.readline()
        command = ["unshare", "--net", "bash", "-ec", NETWORK, "-", str(outer.pid), sys.executable, SOCKETS]
        with subprocess.Popen(command, **pipes) as holder:
            assert holder.stdout.readline() == b"ready\n"
            yield ("nsenter", f"--net=/proc/{holder.pid}/ns/net")


def stand_in(inside, line, *before):
    program, *words = shlex.split(line)
    return run(*inside, *before, sys.executable, LAUNCHERS / program, *words, check=False)


def both(inside, line):
    ours, real = stand_in(inside, line), run(*inside, *shlex.split(line), check=False)
    assert ours.returncode == real.returncode, ours.stderr
    assert real.stdout or real.stderr
    return ours.stdout, real.stdout


@pytest.mark.parametrize(
    "line",
    [
        *("ip a", "ip -br addr", "ip -4 -br a", "ip -4 a", "ip -o a", "ip -o -4 addr show v0", "ip -6 -o a"),
        *("ip -f inet a s dev eth0", "ip addr show up scope global", "ip a show enp0s5", "ip a show nothing"),
        *("ip link", "ip -o link show up", "ip -br l", "ip -s link show lo"),
        *("ip route", "ip -6 r", "ip -o r", "ip route show default", "ip route list dev eth0"),
        *("ip route get 10.5.5.5", "ip r g 1", "ip -o route get 10.8.0.1", "ip r get 10.1.2.3", "ip r get fd00::5"),
        *("ip route get 10.7.0.1", "ip route get to 10.5.5.5", "ip route show to default", "ip -6 r s to default"),
        *("ip -4 r s to 0.0.0.0/0", "ip r s 10.8.0.0/16", "ip r s to exact 10.8/16", "ip r s to match 10.8.0.1"),
        *("ip r s root 10.0.0.0/13", "ip -6 r s fd00::/64", "ip r s to nothing", "ip -6 r s match fd00::7"),
        *("ip route show table main", "ip r s table 254 default", "ip r s table local", "ip r s table 7"),
        *("ip -4 r s table all", "ip r s table all to default", "ip r s table all dev eth0"),
        *("ip addr show to 10.1.2.3", "ip -o a s to 10.0.0.0/8", "ip -br a s to fd00::/8", "ip a s v0 to 10.9.0.1"),
    ],
)
def test_ip_prints_what_the_real_one_does(inside, line):
    ours, real = (re.sub(r"\d+sec| +$", "", text, flags=re.MULTILINE) for text in both(inside, line))
    assert ours == real


@pytest.mark.parametrize(
    "line",
    [
        *("ss -tlnp", "ss -tanp", "ss -tn", "ss -tulpn", "ss -tl", "ss -Htln -4", "ss --udp --all"),
        *("ss -tn state established", "ss -ltn sport = :8265", "ss -tn '( dport = :8080 )'"),
    ],
)
def test_ss_has_the_real_one_s_columns(inside, line):
    # Debian 12's leaves no space between two headings.
    ours, real = (text.replace("PortProcess", "Port Process").splitlines() for text in both(inside, line))
    assert sorted(map(str.split, ours)) == sorted(map(str.split, real))


def test_ss_counts_as_the_real_one_does(inside):
    # These are the whole machine's, or count the asking program's own.
    moving = r"(?<=Total: )\d+|(?<=TCP:   )\d+|(?<=closed )\d+|(?<=orphaned )\d+"
    ours, real = (re.sub(moving, "", text) for text in both(inside, "ss -s"))
    assert ours == real


@pytest.mark.parametrize("line", ["ip link set v0 down", "ip -j a", "ip neigh", "ip", "ss -K", "ss -t dst 10.0.0.1"])
def test_any_other_form_fails_and_names_the_stand_in(inside, line):
    result = stand_in(inside, line)
    assert (result.returncode, result.stdout) == (2, "")
    assert "is not supported. This is rayflake's read-only stand-in" in result.stderr


def test_a_real_program_later_on_the_path_takes_over(inside):
    assert "stand-in" in stand_in(inside, "ss -V").stdout
    assert "ss utility" in stand_in(inside, "ss -V", "env", f"PATH={LAUNCHERS}:/usr/bin").stdout
