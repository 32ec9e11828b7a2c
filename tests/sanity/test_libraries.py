"""The loader finds each native library by its usual name, and finds one copy."""

import re
from pathlib import Path

import pytest

from rayflake_node.doctor import nccl_settings
from rayflake_node.doctor.checks.nccl_network import OLDEST_LIBFABRIC
from sanity.commands import bash, run


def evaluate(expression):
    """In a process with no environment at all."""
    return run("env", "-i", "/usr/bin/python", "-c", f"from ctypes import *; print({expression})").stdout.strip()


@pytest.mark.parametrize("name", ["cudart", "cublas", "cudnn", "nvrtc", "nccl", "ibverbs", "efa", "mpi", "stdc++", "z"])
def test_a_library_opens_without_a_version(name):
    assert evaluate(f"bool(CDLL('lib{name}.so'))") == "True"


def test_the_loaders_cache_can_be_listed():
    assert "libcudart.so.13 (libc6,x86-64) => /usr/local/cuda/lib64/" in run("/sbin/ldconfig", "-p").stdout


def test_there_is_one_copy_of_each_library_that_must_be_alone():
    # Wheels rename the libraries that they bundle, as in libname-1a2b3c4d.so.
    pattern = r".*/lib(nccl|fabric|ibverbs)(-[0-9a-f]+)?\.so[.0-9]*"
    copies = run("find", "/usr", "/opt", "-type", "f", "-regextype", "egrep", "-regex", pattern).stdout.split()
    assert sorted(re.match(r"\w+", Path(copy).name)[0] for copy in copies) == ["libfabric", "libibverbs", "libnccl"]


def test_libfabric_is_new_enough_for_nccls_plugin():
    assert divmod(int(evaluate("CDLL('libfabric.so.1').fi_version()")), 1 << 16) >= OLDEST_LIBFABRIC


def test_every_program_finds_its_libraries():
    programs = [path for path in Path("/usr/bin").iterdir() if path.is_file() and not path.is_symlink()]
    listing = run("ldd", *programs, check=False).stdout
    assert listing.count("libc.so.6 =>") > 200
    assert set(re.findall(r"(\S+) => not found", listing)) == set()


def test_no_link_dangles_or_leads_into_the_nix_store():
    assert bash("find /usr /etc /opt -xtype l -o -lname '/nix/*'") == ""


@pytest.mark.parametrize("ordinary", ["eth0", "ens5", "enp71s0"])
def test_nccl_conf_names_no_interface_and_excludes_the_loopback(ordinary):
    setting = nccl_settings.read(Path("/"), {})["NCCL_SOCKET_IFNAME"]
    assert nccl_settings.matching_interfaces(setting, ["lo", "docker0", "veth1a", ordinary]) == [ordinary]


def test_nccl_reads_that_file():
    code = "import ctypes; ctypes.CDLL('libnccl.so.2').ncclGetUniqueId(ctypes.create_string_buffer(128))"
    log = run("python", "-c", code, env={"NCCL_DEBUG": "INFO"}).stdout
    assert "NCCL_SOCKET_IFNAME set by environment to ^lo" in log
