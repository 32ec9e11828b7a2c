"""The pure parts of the builders. The e2e tests run them under Nix."""

import errno
import io
import json
import shutil
import sys
import tarfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayflake_builders.conda.link import Downloaded, link_packages
from rayflake_builders.patchelf import is_dynamic, needs_loader
from rayflake_builders.pkgs.cuda_view import toolkit_files
from rayflake_builders.wheel.from_source import _unpack, without_store_paths
from rayflake_builders.wheel.import_paths import source_root
from rayflake_core.errors import BuildError, redact, report_faults
from rayflake_core.trees import copy_tree, matching
from rayflake_make.conda.unpack import replace_prefix
from support.projects import write_files

quick = settings(derandomize=True, max_examples=200, deadline=None, database=None)
PLACEHOLDER = "/build/" + "placehold_" * 5


@quick
@given(st.lists(st.sampled_from([PLACEHOLDER.encode(), b"/lib", b":", b"\0", b"\n", b"\\1"])).map(b"".join))
def test_a_binary_keeps_its_length_and_gets_the_new_strings(content):
    replaced = replace_prefix(content, PLACEHOLDER, "/usr", binary=True)
    as_text = replace_prefix(content, PLACEHOLDER, "/usr", binary=False)
    assert len(replaced) == len(content)
    assert list(filter(None, replaced.split(b"\0"))) == list(filter(None, as_text.split(b"\0")))
    assert b"placehold" not in as_text


def test_a_prefix_longer_than_the_placeholder_is_refused():
    with pytest.raises(BuildError, match="too long"):
        replace_prefix(b"/a", "/a", "/usr", binary=True)


def test_a_store_path_becomes_usr_at_the_same_length():
    content = b"\0/nix/store/" + b"a" * 32 + b"-rayflake-native/include/x.h\0"
    replaced = without_store_paths(content)
    assert len(replaced) == len(content)
    assert Path(replaced.strip(b"\0").decode()) == Path("/usr/include/x.h")


def conda_package(folder, files, **extra):
    archive = folder / "tool-1-0.tar.bz2"
    paths = [{"_path": name, "prefix_placeholder": PLACEHOLDER, "file_mode": "text"} for name in files]
    with tarfile.open(archive, "w:bz2") as tar:
        for name, text in (files | {"info/paths.json": json.dumps({"paths": paths})}).items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(text), 0o4775 if name.startswith("bin/") else 0o600
            tar.addfile(member, io.BytesIO(text.encode()))
    record = {"name": "tool", "version": "1", "build": "0", "subdir": "noarch", "sha256": "", "license": "MIT"}
    return [Downloaded(**record, archive=archive, file=archive.name, **extra)]


def test_a_conda_package_is_linked_with_plain_modes_its_licence_and_a_true_file_list(tmp_path):
    files = {"bin/tool": f"{PLACEHOLDER}/etc", "etc/tool": "", "share/doc/a": "", "info/licenses/COPYING": "MIT"}
    link_packages(conda_package(tmp_path, files, leave_out=["share/doc"]), tmp_path / "usr", "/usr")
    usr = tmp_path / "usr"
    assert (usr / "bin/tool").read_text() == "/usr/etc"
    assert [(usr / name).stat().st_mode & 0o7777 for name in ("bin/tool", "etc/tool")] == [0o755, 0o644]
    assert (usr / "share/licenses/tool/COPYING").read_text() == "MIT"
    assert json.loads((usr / "conda-meta/tool-1-0.json").read_text())["files"] == ["bin/tool", "etc/tool"]
    assert not (usr / "share/doc").exists()


def test_a_wheel_displaces_a_native_packages_python_half_with_its_scripts(tmp_path):
    kept = {"bin/tool": "\x7fELF python", "bin/tool-config": "#!/bin/sh\necho python", "lib/libtool.so": ""}
    displaced = {
        "lib/python3.13/site-packages/Py_Tool-1.dist-info/METADATA": "",
        "bin/short": "#!/usr/bin/env python\n",
        "bin/long": f"#!/bin/sh\n'''exec' {PLACEHOLDER}/bin/python3.13\n",
    }
    link_packages(conda_package(tmp_path, kept | displaced, displaced_by=["py-tool"]), tmp_path / "usr", "/usr")
    assert {name for name in kept | displaced if (tmp_path / "usr" / name).exists()} == set(kept)


@pytest.mark.parametrize(
    ("pattern", "covers"),
    [
        ("ray_dist.jar", True),
        ("*.jar", True),
        ("ray/jars/", True),
        ("jars", True),
        ("/ray/jars", True),
        ("/jars", False),
        ("dist.jar", False),
        ("ray/ja", False),
    ],
)
def test_a_leave_out_pattern_matches_whole_names(pattern, covers):
    assert bool(matching("ray/jars/ray_dist.jar", [pattern])) == covers


def test_the_later_of_two_trees_wins_without_writing_through_a_link(tmp_path):
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
    (tmp_path / "first/real").write_text("real")
    (tmp_path / "first/shared").symlink_to("real")
    (tmp_path / "second/shared").write_text("second")
    for name in ("first", "second"):
        copy_tree(tmp_path / name, tmp_path / "both")
    assert [(tmp_path / "both" / name).read_text() for name in ("real", "shared")] == ["real", "second"]


def test_the_toolkit_joins_the_wheels_and_adds_unversioned_names(tmp_path):
    nvidia = "lib/python3.13/site-packages/nvidia"
    for name in ("cu13/bin/nvcc", "cu13/lib/libcudart.so.13", "nccl/include/nccl.h", "nccl/lib/__init__.py"):
        (tmp_path / nvidia / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / nvidia / name).touch()
    assert toolkit_files([str(tmp_path)]) == {
        "bin/nvcc": f"{nvidia}/cu13/bin/nvcc",
        "include/nccl.h": f"{nvidia}/nccl/include/nccl.h",
        "lib64/libcudart.so": f"{nvidia}/cu13/lib/libcudart.so.13",
        "lib64/libcudart.so.13": f"{nvidia}/cu13/lib/libcudart.so.13",
    }


def test_cuda_12s_wheels_give_the_same_toolkit(tmp_path):
    site_packages = "lib/python3.10/site-packages"
    places = {
        "include/cublas_v2.h": "nvidia/cublas/include/cublas_v2.h",
        "lib64/libcudart.so.12": "nvidia/cuda_runtime/lib/libcudart.so.12",
        "lib64/libcudart.so": "nvidia/cuda_runtime/lib/libcudart.so.12",
        "lib64/libcusparseLt.so.0": "cusparselt/lib/libcusparseLt.so.0",
        "lib64/libcusparseLt.so": "cusparselt/lib/libcusparseLt.so.0",
    }
    for name in places.values():
        (tmp_path / site_packages / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / site_packages / name).touch()
    assert toolkit_files([str(tmp_path)]) == {place: f"{site_packages}/{name}" for place, name in places.items()}


def test_python_needs_a_loader_and_a_script_does_not():
    assert needs_loader(Path(sys.executable).resolve())
    assert not is_dynamic(Path(__file__))


@quick
@given(st.binary(min_size=0, max_size=200))
def test_a_damaged_elf_file_is_no_crash(tmp_path_factory, tail):
    file = tmp_path_factory.getbasetemp() / "damaged"
    file.write_bytes(b"\x7fELF\x02".ljust(18, b"\0") + b"\x3e\0" + tail)
    assert is_dynamic(file) in (True, False)


def test_passwords_and_tokens_are_taken_out_of_addresses():
    text = "https://me:p@ss@example.com/t/token/simple?sig=secret failed"
    assert redact(text) == "https://example.com/t/.../simple?... failed"


def test_a_full_disk_is_one_line(capsys):
    def fill():
        raise OSError(errno.ENOSPC, "No space left on device")

    assert report_faults(fill, "torch-2.16.0") == 1
    assert capsys.readouterr().err.startswith("rayflake: the disk is full, while writing torch-2.16.0. Free space")


def test_a_built_package_is_rooted_where_most_of_its_modules_are(tmp_path):
    modules = {"pkg/__init__.py": "", "pkg/net.py": "layers = 3"}
    for place in ("installed", "project/src"):
        write_files(tmp_path / place, modules)
    write_files(tmp_path / "project/examples", {"pkg/__init__.py": ""})
    assert source_root(tmp_path / "installed/pkg", tmp_path / "project") == tmp_path / "project/src"


def test_a_script_in_a_zipped_source_stays_executable(tmp_path):
    write_files(tmp_path / "tree/main", {"configure": "", "setup.py": ""}).joinpath("configure").chmod(0o755)
    spec = SimpleNamespace(name="it", source=shutil.make_archive(tmp_path / "main", "zip", tmp_path / "tree"))
    source = _unpack(spec, tmp_path / "source")
    assert [file.name for file in source.iterdir() if file.stat().st_mode & 0o100] == ["configure"]
