import json
import re
from pathlib import Path

import pytest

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
    # And these only come with others.
    in_new_locks |= {"gmp", "krb5", "libcurl", "perl"}
    assert (locked & NATIVE_PACKAGES.keys()) - in_new_locks == in_every_image
    assert in_new_locks <= locked


def test_the_manual_has_the_same_table():
    section = (ROOT / "docs/migrating.md").read_text().partition("## From apt packages")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| (`.*`) \| (.*) \|$", section, re.MULTILINE)
    assert {name: package for names, package in rows for name in re.findall("`(.+?)`", names)} == {
        name: "Already in the image" if native.in_image else f"`{package}`"
        for package, native in NATIVE_PACKAGES.items()
        for name in native.apt_names.split()
    }
