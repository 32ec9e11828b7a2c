"""Reading GPU code, from stand-in libraries with headers and no code. tests/sanity/test_doctor.py reads nvcc's own."""

import json
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayflake_node.doctor.checks.kernels import runs_on
from rayflake_node.doctor.probes import kernels
from rayflake_node.doctor.probes.fatbin import Target, targets_of

quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)
capabilities = st.tuples(st.integers(5, 12), st.integers(0, 9))
targets = st.builds(Target, capabilities, st.sampled_from(["", "a", "f"]), st.booleans())


def container(targets, code=b""):
    entries = b""
    for target in targets:
        header = bytearray(64)
        struct.pack_into("<HHIQ", header, 0, 1 if target.is_ptx else 2, 0x101, len(header), len(code))
        struct.pack_into("<I", header, 28, target.capability[0] * 10 + target.capability[1])
        struct.pack_into("<Q", header, 40, {"": 0x8011, "a": 0x108011, "f": 0x208011}[target.suffix])
        entries += header + code
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries


def library(section, name=b".nv_fatbin"):
    names = b"\0" + name + b"\0"
    places = [(0, 64, len(names)), (1, 64 + len(names), len(section))]
    table = b"".join(struct.pack("<I20xQQ24x", *place) for place in places)
    header = struct.pack("<6s34xQ10xHHH", b"\x7fELF\x02\x01", 64 + len(names + section), 64, 2, 0)
    return header + names + section + table


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    file = tmp_path_factory.mktemp("kernels") / "stand_in.so"

    def read(content):
        file.write_bytes(content)
        return targets_of(file)

    return read


@quick
@given(st.lists(st.lists(targets, max_size=4), max_size=4), st.binary(max_size=40), st.integers(0, 15))
def test_every_target_of_every_source_file_is_found(read, files, code, padding):
    section = b"".join(container(each, code) + bytes(padding) for each in files)
    assert read(library(section)) == {target for each in files for target in each}


@quick
@given(st.lists(targets, min_size=1, max_size=2), st.data())
def test_a_damaged_library_ends_with_no_more_targets_than_it_had(read, written, data):
    content = bytearray(library(container(written)))
    assert read(content[: data.draw(st.integers(0, len(content) - 25))]) == set()
    content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.sampled_from([0, 1, 0x7F, 0xFF]))
    assert len(read(content)) <= len(written)


def test_nothing_is_said_of_a_library_that_is_only_partly_understood(read):
    assert read(library(container([Target((9, 0))]) + b"another format of container")) == set()


def test_code_that_is_not_linked_yet_does_not_count(read):
    assert read(library(container([Target((9, 0))]), b"__nv_relfatbin")) == set()


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        (Target((8, 0)), [(8, 0), (8, 9)]),
        (Target((8, 6)), [(8, 9)]),
        (Target((10, 0), "a"), [(10, 0)]),
        (Target((10, 0), "f"), [(10, 0), (10, 3)]),
        (Target((9, 0), is_ptx=True), [(9, 0), (10, 0), (10, 3), (12, 0)]),
        (Target((9, 0), "a", is_ptx=True), [(9, 0)]),
        (Target((10, 0), "f", is_ptx=True), [(10, 0), (10, 3)]),
    ],
)
def test_where_code_runs(target, expected):
    gpus = [(7, 5), (8, 0), (8, 9), (9, 0), (10, 0), (10, 3), (12, 0)]
    assert [gpu for gpu in gpus if runs_on(target, gpu)] == expected


def test_the_source_packages_are_those_that_the_inventory_names(tmp_path, monkeypatch):
    built = {"fast-ops": True, "plain": True, "prebuilt": False}
    for name in built:
        module = name.replace("-", "_")
        (tmp_path / f"{module}-1.dist-info").mkdir()
        (tmp_path / f"{module}-1.dist-info/METADATA").write_text(f"Name: {name}\n")
        (tmp_path / f"{module}-1.dist-info/RECORD").write_text(f"{module}.abi3.so,,\nlib{module}.so.1,,\n")
        for file, major in ((f"{module}.abi3.so", 8), (f"lib{module}.so.1", 9)):
            (tmp_path / file).write_bytes(library(b"" if name == "plain" else container([Target((major, 0))])))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(kernels.system, "torch_cuda_library", lambda: None)
    assert kernels.libraries(tmp_path) == {}

    packages = [{"type": "pypi", "name": name, "builtFromSource": value} for name, value in built.items()]
    (tmp_path / "usr/share/rayflake").mkdir(parents=True)
    (tmp_path / "usr/share/rayflake/inventory.json").write_text(json.dumps({"packages": packages}))
    assert kernels.targets(kernels.libraries(tmp_path)) == {"fast-ops": {Target((8, 0)), Target((9, 0))}}
