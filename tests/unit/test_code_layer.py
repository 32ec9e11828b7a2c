"""The code layer, as the CLI and Nix both write it."""

import csv
import gzip
import io
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from rayflake.image import cache_format
from rayflake_core.errors import BuildError
from rayflake_core.layers.code import code_entries, write_code_layer
from rayflake_core.layers.layout import digest_of_bytes, layer_in
from rayflake_core.layers.tar import Entry
from rayflake_core.static_metadata import installed_files

INFLATE = {"gzip": gzip.decompress, "zstd": lambda blob: zstandard.ZstdDecompressor().stream_reader(blob).read()}
SIZES = st.sampled_from([0, 1, 511, 512, 65_535, 65_536, 1_100_000])


@pytest.mark.parametrize("compression", INFLATE)
@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(sizes=st.dictionaries(st.sampled_from(["a", "a-b/c", "b/c/d", "é" * 90]), SIZES))
def test_it_holds_the_files_and_is_the_same_from_memory_and_from_disk(compression, sizes):
    contents = {name: (name.encode() * size)[:size] for name, size in sizes.items()}
    with TemporaryDirectory() as scratch:
        on_disk = {name: Path(scratch, str(number)) for number, name in enumerate(contents)}
        for name, file in on_disk.items():
            file.write_bytes(contents[name])
        for out, sources in (("memory", contents), ("disk", on_disk)):
            files = {name: Entry(source, 0o644) for name, source in sources.items()}
            write_code_layer(code_entries(files, [], "3.13", "1000:100"), Path(scratch, out), compression)
        blob, record = Path(scratch, "disk/layer").read_bytes(), layer_in(Path(scratch, "memory")).records["layer"]
    tar = INFLATE[compression](blob)
    assert (record["digest"], record["diff_ids"]) == (digest_of_bytes(blob), digest_of_bytes(tar))
    with tarfile.open(fileobj=io.BytesIO(tar)) as archive:
        held = {
            each.name.removeprefix("workspace/"): archive.extractfile(each).read() for each in archive if each.isfile()
        }
    assert held == contents


def stated(scripts):
    return installed_files("my-app", "1.0", ".", {"project": {"scripts": scripts}, "tool": {}}, "3.13")


def test_a_script_calls_its_function_and_is_in_the_record():
    files = stated({"greet": "sys : stdout.flush [extra]"})
    with pytest.raises(SystemExit) as ended:
        exec(files["/usr/bin/greet"].source, {"__name__": "__main__"})
    assert (ended.value.code, files["/usr/bin/greet"].mode) == (None, 0o755)
    record = files["/usr/lib/python3.13/site-packages/my_app-1.0.dist-info/RECORD"].source.decode().splitlines()
    assert {str(Path("/usr/lib/python3.13/site-packages", row[0]).resolve()) for row in csv.reader(record)} == set(
        files
    )


def test_a_script_cannot_be_written_outside_its_folder():
    with pytest.raises(BuildError, match="no file's name"):
        stated({"../../etc/passwd": "app:main"})


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(at=st.integers(0, 400), damage=st.binary(max_size=4), is_cut=st.booleans())
def test_a_damaged_cache_entry_is_passed_over_or_still_right(at, damage, is_cut):
    files = {"findings.json": b"[]"}
    for sound, pack in (
        (entry := cache_format.pack_entry("key", "audit", files), bytes),
        (zstandard.decompress(entry), zstandard.compress),
    ):
        place = at % len(sound)
        damaged = sound[:place] + damage + (b"" if is_cut else sound[place + len(damage) :])
        assert cache_format.unpack_entry(pack(damaged), "key", "audit") in (None, files)
