import io
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayflake_core.elf import read_elf

quick = settings(derandomize=True, max_examples=300, deadline=None, database=None)


def read(file):
    with Path(file).open("rb") as stream:
        return read_elf(stream)


def as_told(file):
    """conda's gcc adds its own prefix to every search path."""
    facts = read(file)
    search = [folder for folder in facts.pop("search", []) if not folder.startswith(sys.base_prefix)]
    return facts | ({"search": search} if search else {})


def as_readelf_has_it(file):
    text = subprocess.run(["readelf", "-WdV", file], capture_output=True, text=True, check=True).stdout
    tags = {tag: re.findall(rf"\({tag}\).*\[(.*)\]", text) for tag in ("SONAME", "NEEDED", "RPATH", "RUNPATH")}
    needs = re.findall(r"File: (\S+).*((?:\n.* Name: .*)+)", text)
    facts = {
        "soname": "".join(tags["SONAME"]),
        "needed": tags["NEEDED"],
        "search": [folder for line in tags["RUNPATH"] or tags["RPATH"] for folder in line.split(":")],
        "versions": {library: re.findall(r"Name: (\S+)  Flags: none", lines) for library, lines in needs},
        "defines": re.findall(r"Rev: 1  Flags: (?!BASE).* Name: (\S+)", text),
    }
    return {key: value for key, value in facts.items() if value}


@pytest.fixture(scope="module")
def library(make_elf):
    base = make_elf("libbase.so.1", defines=["BASE_1", "BASE_2.1"])
    options = [f"-Wl,-rpath,$ORIGIN/../lib:/{'long' * 50}", "-Wl,-z,noseparate-code", "-s"]
    return make_elf("libtop.so.2", needs=[base], defines=["TOP_1"], options=options)


def test_it_reads_what_the_linker_was_told(library):
    assert as_told(library) == {
        "soname": "libtop.so.2",
        "needed": ["libbase.so.1"],
        "search": ["$ORIGIN/../lib", f"/{'long' * 50}"],
        "versions": {"libbase.so.1": ["BASE_1", "BASE_2.1"]},
        "defines": ["TOP_1"],
    }


def test_it_agrees_with_readelf_on_the_libraries_of_this_process(library):
    mapped = set(re.findall(r"/\S+\.so[.0-9]*$", Path("/proc/self/maps").read_text(), re.MULTILINE))
    assert any("libc.so" in file for file in mapped)
    for file in [library, *sorted(mapped)]:
        assert read(file) == as_readelf_has_it(file), file


def test_a_program_is_told_from_a_library(make_elf):
    assert as_told(make_elf(options=["-pie"])) == {"program": True}
    assert as_told(make_elf()) == {}


def test_another_machines_library_is_not_read(library, tmp_path):
    with Path(shutil.copy(library, tmp_path)).open("r+b") as file:
        file.seek(18)
        file.write((183).to_bytes(2, "little"))
        assert read_elf(file) is None


@quick
@given(st.data())
def test_a_damaged_file_gives_well_formed_facts_or_none(library, data):
    content = bytearray(library.read_bytes())
    # Most of the file is padding, which nothing reads.
    places = st.sampled_from([place for place, byte in enumerate(content) if byte])
    for place, patch in data.draw(st.lists(st.tuples(places, st.binary(min_size=1, max_size=8)), max_size=30)):
        content[place : place + len(patch)] = patch
    elf = read_elf(io.BytesIO(content)) or {}
    names = [elf.get("soname", ""), *elf.get("needed", []), *elf.get("defines", []), *elf.get("versions", {})]
    assert all("\0" not in name and name.encode(errors="surrogateescape") in content for name in names)


@quick
@given(st.data())
def test_a_file_that_is_cut_short_gives_all_of_its_facts_or_none(library, data):
    content = library.read_bytes()
    assert read_elf(io.BytesIO(content[: data.draw(st.integers(0, len(content)))])) in (None, read(library))
