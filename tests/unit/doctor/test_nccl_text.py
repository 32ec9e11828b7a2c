"""NCCL's settings and its log."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayflake_node.doctor import nccl_log, nccl_settings
from support.nix import ROOT

quick = settings(derandomize=True, max_examples=50, deadline=None, database=None)
names = st.text("ABC_", min_size=1, max_size=4)
values = st.text(st.characters(exclude_characters="\n"), max_size=8)
interfaces = st.lists(st.text("elo01", min_size=1, max_size=3), min_size=1, max_size=4)

# Made from the format strings of NCCL 2.32 and aws-ofi-nccl.
EFA_LOG = """\
a:1:1 [0] NCCL INFO NET/OFI Selected provider is efa, fabric is efa-direct (found 32 nics)
a:1:1 [0] NCCL INFO Using network Libfabric
a:1:1 [0] NCCL INFO Channel 00/0 : 0[0] -> 1[1] via P2P/CUMEM
a:1:1 [0] NCCL INFO Channel 00/0 : 8[0] -> 0[0] [receive] via NET/Libfabric/0/GDRDMA
a:1:1 [0] NCCL INFO Channel 01/0 : 0[0] -> 9[1] [send] via NET/Libfabric/1(1)/GDRDMA(PCI)/Shared
"""
FALLBACK_LOG = """\
a:1:1 [0] init:12 NCCL WARN NET/OFI aws-ofi-nccl initialization failed
a:1:1 [0] NCCL INFO Using network Socket
a:1:1 [0] NCCL INFO Channel 00 : 0[0] -> 1[1] via SHM/direct
a:1:1 [0] NCCL INFO Channel 00/0 : 1[1] -> 2[0] [send] via NET/Socket/0
"""


@quick
@given(st.lists(st.tuples(names, values)))
def test_the_first_value_wins_and_comments_count_for_nothing(pairs):
    text = "".join(f"#{name}=comment\n\n{name}={value}\n" for name, value in pairs)
    assert nccl_settings.parse(text) == dict(reversed(pairs))


def test_a_carriage_return_stays_as_it_does_for_nccl():
    assert nccl_settings.parse("NCCL_NET=Socket\r\n") == {"NCCL_NET": "Socket\r"}


def test_precedence(tmp_path):
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/nccl.conf").write_text("NCCL_A=system\nNCCL_B=system\nNCCL_C=system\n")
    (tmp_path / "mine").write_text("NCCL_B=user\nNCCL_C=user\n")
    found = nccl_settings.read(tmp_path, {"NCCL_CONF_FILE": str(tmp_path / "mine"), "NCCL_C": "variable"})
    assert [found[f"NCCL_{name}"] for name in "ABC"] == ["system", "user", "variable"]


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("None", []),
        ("ofi", ["ofi", "libnccl-net-ofi.so"]),
        ("/opt/a.so,libb.so", ["/opt/a.so", "libb.so"]),
    ],
)
def test_plugin_names(setting, expected):
    assert nccl_settings.plugin_names({"NCCL_NET_PLUGIN": setting}) == expected


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("eth", ["eth0", "eth01"]),
        ("=eth0", ["eth0"]),
        ("^lo,docker", ["eth0", "eth01"]),
        ("^=lo,eth0,eth01", ["docker0"]),
    ],
)
def test_interfaces(setting, expected):
    assert nccl_settings.matching_interfaces(setting, ["lo", "docker0", "eth0", "eth01"]) == expected


@quick
@given(interfaces, interfaces, st.sampled_from(["", "="]))
def test_excluding_gives_the_rest(patterns, present, exact):
    included, excluded = (
        nccl_settings.matching_interfaces(sign + exact + ",".join(patterns), present) for sign in ("", "^")
    )
    assert sorted(included + excluded) == sorted(present)


def test_a_log_of_efa():
    assert nccl_log.parse(EFA_LOG) == nccl_log.NcclLog("Libfabric", "efa", ["NET/Libfabric/efa/GDRDMA", "P2P"], None)


@pytest.mark.parametrize("name", ["OFI", "AWS Libfabric"])
def test_the_provider_is_shown_under_each_of_the_plugins_names(name):
    assert nccl_log.parse(EFA_LOG.replace("Libfabric", name)).transports == [f"NET/{name}/efa/GDRDMA", "P2P"]


def test_a_log_of_a_fall_back_to_sockets():
    warning = "NET/OFI aws-ofi-nccl initialization failed"
    assert nccl_log.parse(FALLBACK_LOG) == nccl_log.NcclLog("Socket", None, ["NET/Socket", "SHM"], warning)


@quick
@given(st.lists(values).flatmap(lambda noise: st.permutations(noise + EFA_LOG.splitlines())))
def test_order_and_other_lines_change_nothing(lines):
    assert nccl_log.parse("\n".join(lines)) == nccl_log.parse(EFA_LOG)


@pytest.mark.parametrize("ordinary", ["eth0", "ens5", "enp71s0", "eno1", "bond0", "ib0"])
def test_the_images_default_excludes_what_reaches_no_other_node(ordinary):
    setting = nccl_settings.read(ROOT / "python/rayflake_make/data/rootfs/common", {})["NCCL_SOCKET_IFNAME"]
    local = ["lo", "docker0", "pod-id-link0", "eni0a1b2c3d4e5", "nodelocaldns", "kube-ipvs0", "cni0", "v4if0", "v6if0"]
    assert nccl_settings.matching_interfaces(setting, [*local, ordinary]) == [ordinary]
