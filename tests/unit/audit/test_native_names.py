import json
from pathlib import Path

import pytest

from rayflake.locks.native.names import conda_spec, describe_unknown, other_pythons
from rayflake_core.audit.exceptions import OPENED_AT_IMPORT
from rayflake_core.audit.native_names import NATIVE_PACKAGES, conda_name_for, provider_of

ROOT = Path(__file__).parents[3]


@pytest.mark.parametrize(
    ("soname", "package"),
    [("libGL.so.1", "libgl"), ("libavcodec.so.61", "ffmpeg"), ("libGL.so.2", None), ("libgl.so.1", None), ("", None)],
)
def test_a_library_leads_to_its_package(soname, package):
    assert provider_of(soname) == package


@pytest.mark.parametrize(
    ("apt_name", "package"),
    [("libgl1", "libgl"), ("libglib2.0-0t64", "libglib"), ("openjdk-17-jre", "openjdk"), ("libgl", None)],
)
def test_an_apt_name_leads_to_its_package(apt_name, package):
    assert conda_name_for(apt_name) == package


@pytest.mark.parametrize(
    ("name", "spec"),
    [("gcc-c++", "gxx"), ("python3.12-dev", "python"), ("libomp-dev", "llvm-openmp"), ("libnl3-devel", "libnl")],
)
def test_a_dockerfiles_name_is_a_spec(name, spec):
    assert conda_spec(name) == spec


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("libxi7-dev", ""),
        ("libglog-dev", "Did you mean `glog`?"),
        ("ffmepg", "Did you mean `ffmpeg`?"),
        ("cuda-toolkit-12-4", "Take it out: CUDA's libraries come from the project's wheels, such as torch's."),
    ],
)
def test_a_hint_is_given_only_where_it_holds(name, advice):
    first = describe_unknown([name], {"glog", "cuda-toolkit"}).splitlines()[0]
    assert first == f"conda-forge has no package `{name}`. {advice}".strip()


def test_a_name_for_another_python_is_pointed_out():
    (warning,) = other_pythons(["python3.12-dev", "python3.13-venv", "python3-dev"], "3.13")
    assert 'set python = "3.12"' in warning


def test_no_name_is_in_two_rows():
    for package, native in NATIVE_PACKAGES.items():
        assert {*map(provider_of, native.sonames.split()), *map(conda_name_for, native.apt_names.split())} == {package}


def test_every_library_that_a_package_opens_has_a_provider():
    assert [library for library, *_ in OPENED_AT_IMPORT.values() if not provider_of(library)] == []


def test_the_stock_lock_holds_just_the_packages_that_are_said_to_be_in_the_image():
    locked = {package["name"] for package in json.loads((ROOT / "rayflake.lock").read_bytes())["packages"]}
    in_every_image = {name for name, native in NATIVE_PACKAGES.items() if native.in_image}
    # An older lock lacks these, so advice must still name them.
    in_new_locks = {"git-lfs", "htop", "jq", "libaio", "libnuma", "numactl", "tmux"}
    in_new_locks |= {"libgl", "libglib", *(f"xorg-lib{name}" for name in ("ice", "sm", "x11", "xext", "xrender"))}
    # And these only come with others.
    in_new_locks |= {"gmp", "krb5", "libcurl", "perl", "libglx", "libxcb"}
    in_new_locks |= {"icu", "libcap", "libevent", "liblzma-devel", "libnl", "libuuid", "lz4-c"}
    assert (locked & NATIVE_PACKAGES.keys()) - in_new_locks == in_every_image
    assert in_new_locks <= locked
