import struct

import pytest

from rayflake_core.trees import files_under
from rayflake_make.layers.loader import loader_entries
from rayflake_make.spill import write_tree

SITE = "/usr/lib/python3.12/site-packages"
SYSROOT = "/usr/x86_64-conda-linux-gnu/sysroot"


@pytest.fixture
def index(layer, tmp_path):
    def make(packages):
        write_tree(loader_entries([layer(packages)]), tmp_path / "out")
        return tmp_path / "out"

    return make


def links_in(out):
    return {f"/{file.relative_to(out)}": str(file.readlink()) for file in files_under(out) if file.is_symlink()}


def cache_of(out):
    """The entries, in the order in which the loader reads them."""
    cache = (out / "etc/ld.so.cache").read_bytes()
    magic, count = struct.unpack_from("<20sI", cache)
    assert magic == b"glibc-ld.so.cache1.1"
    entries = struct.iter_unpack("<4xII12x", cache[48 : 48 + 24 * count])
    return [tuple(cache[offset:].partition(b"\0")[0].decode() for offset in entry) for entry in entries]


def test_glibc_is_linked_through_the_sysroots_own_links_and_replaces_nothing(index, make_elf):
    sysroot = {
        "lib64/libc.so.6": make_elf("libc.so.6"),
        "lib64/locale/en_US.utf8/LC_TIME": "",
        "usr/lib64": "-> ../lib64",
        "usr/bin/ldd": "",
        "usr/bin/iconv": "",
    }
    files = {f"{SYSROOT}/{name}": content for name, content in sysroot.items()}
    out = index({"conda:sysroot_linux-64": files, "conda:libiconv": {"/usr/bin/iconv": ""}})
    assert links_in(out) == {
        "/usr/bin/ldd": f"{SYSROOT}/usr/bin/ldd",
        "/usr/lib/locale/en_US.utf8": f"{SYSROOT}/usr/lib64/locale/en_US.utf8",
        "/usr/lib64/libc.so.6": f"{SYSROOT}/lib64/libc.so.6",
        "/usr/lib64/locale": f"{SYSROOT}/lib64/locale",
    }
    assert cache_of(out) == [("libc.so.6", "/lib64/libc.so.6")]


@pytest.mark.parametrize("folder", ["cu13", "nccl"])
def test_nvidias_wheels_become_a_toolkit(index, make_elf, folder):
    files = {f"nvidia/{folder}/lib/libnccl.so.2": make_elf("libnccl.so.2"), f"nvidia/{folder}/lib/__init__.py": ""}
    out = index({"pypi:nvidia-nccl": files, "pypi:other": {"nvidia/other/lib/libother.so": make_elf()}})
    library = f"{SITE}/nvidia/{folder}/lib/libnccl.so.2"
    assert links_in(out) == {
        "/usr/lib/libnccl.so": library,
        "/usr/local/cuda/lib": "lib64",
        "/usr/local/cuda/lib64/libnccl.so": library,
        "/usr/local/cuda/lib64/libnccl.so.2": library,
    }
    assert [path for _, path in cache_of(out)] == [
        "/usr/local/cuda/lib64/libnccl.so.2",
        "/usr/lib/libnccl.so",
        "/usr/local/cuda/lib64/libnccl.so",
    ]


def test_a_native_nvcc_is_started_by_its_own_name(index):
    nvcc = index({"conda:cuda-nvcc-tools": {"/usr/bin/nvcc": ""}}) / "usr/local/cuda/bin/nvcc"
    assert 'exec /usr/bin/nvcc "$@"' in nvcc.read_text()
    assert nvcc.stat().st_mode & 0o111 == 0o111


def test_a_wheels_nvcc_comes_first(index):
    out = index({"conda:cuda-nvcc-tools": {"/usr/bin/nvcc": ""}, "pypi:nvidia-cuda-nvcc": {"nvidia/cu13/bin/nvcc": ""}})
    assert links_in(out)["/usr/local/cuda/bin/nvcc"] == f"{SITE}/nvidia/cu13/bin/nvcc"


def test_the_cache_has_sonames_and_linkers_names_in_the_loaders_order(index, make_elf):
    files = {
        "libz.so.1.3": make_elf("libz.so.1"),
        "libz.so.1": "-> libz.so.1.3",
        "libz.so": "-> libz.so.1",
        "libalias.so": "-> libz.so.1",
        "libv9.so": make_elf(),
        "libv10.so": make_elf(),
        "libvx.so": make_elf(),
        "libscript.so": "INPUT(-lz)",
        "libdangling.so": "-> gone",
        "plugin.so": make_elf(),
    }
    out = index({"conda:libraries": {f"/usr/lib/{name}": content for name, content in files.items()}})
    names = ["libz.so.1", "libz.so", "libv10.so", "libv9.so", "libvx.so"]
    assert cache_of(out) == [(name, f"/usr/lib/{name}") for name in names]
