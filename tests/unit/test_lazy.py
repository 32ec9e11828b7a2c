"""Lazy layers as gzip and tar read them. tests/e2e/test_lazy.py has the snapshotter read their indexes."""

import gzip
import hashlib
import io
import json
import random
import zlib
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayflake.flake import FLAKE
from rayflake.model.project import load_project
from rayflake_core.errors import UserError
from rayflake_core.layers.soci import LONGEST_SPAN
from rayflake_make.lazy.spans import span_starts, write_spans
from rayflake_make.lazy.start_profile import STAGES, StartProfile

quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)
BIG = 2**25


@quick
@given(st.lists(st.integers(0, 300), min_size=1), st.sets(st.integers(1, 1000)))
def test_the_whole_is_one_gzip_member_and_each_span_unpacks_alone(lengths, cuts):
    chunks = [bytes(random.Random(length).choices(b"ab", k=length)) for length in lengths]
    content, output = b"".join(chunks), io.BytesIO()
    starts = [0, *sorted(cut for cut in cuts if cut < len(content))]
    spans, digest = write_spans(chunks, starts, output)
    blob = output.getvalue()

    assert gzip.decompress(blob) == zlib.decompress(blob, wbits=31) == content
    assert digest == hashlib.sha256(content).hexdigest()
    ends = [*((span.start, span.compressed_start) for span in spans[1:]), (len(content), len(blob))]
    for start, span, (end, compressed_end) in zip(starts, spans, ends, strict=True):
        piece = blob[span.compressed_start : compressed_end]
        assert hashlib.sha256(piece).hexdigest() == span.sha256
        assert zlib.decompressobj(wbits=-15).decompress(piece) == content[start:end]


@quick
@given(st.lists(st.tuples(st.integers(0, BIG - 1), st.integers(1, BIG))))
def test_no_span_is_empty_or_too_long(reads):
    starts = span_starts([(start, start + length) for start, length in reads], BIG)
    assert starts[0] == 0
    assert all(0 < end - start <= LONGEST_SPAN for start, end in pairwise([*starts, BIG]))


def test_what_is_read_in_the_middle_of_a_library_gets_a_span_of_its_own():
    assert span_starts([(10_000_000, 10_001_000)], 12_000_000) == [0, LONGEST_SPAN, 10_000_000, 10_001_000]


def test_a_profile_holds_for_every_python_and_its_ranges_for_one_size(tmp_path):
    listed = {"training": {"/usr/lib/python3.*": ["a.cpython-3*.pyc", ["big.so", BIG, [[0, 4096]]]]}}
    (tmp_path / "profile.json").write_text(json.dumps(listed))
    ranges = StartProfile(tmp_path / "profile.json").ranges
    assert ranges("training", "/usr/lib/python3.10/a.cpython-310.pyc", 7) == [(0, 7)]
    assert ranges("ray", "/usr/lib/python3.10/a.cpython-310.pyc", 7) == []
    assert ranges("training", "/usr/lib/python3.14/big.so", BIG) == [[0, 4096]]
    assert ranges("training", "/usr/lib/python3.14/big.so", BIG + 1) == []


def test_the_shipped_profile_has_ray_before_torch():
    ranges = StartProfile(FLAKE / "python/rayflake_make/data/start-profile.json").ranges
    for package, stage in zip(("ray", "torch"), STAGES, strict=True):
        path = f"/usr/lib/python3.12/site-packages/{package}/__init__.py"
        assert [each for each in STAGES if ranges(each, path, 1)] == [stage]


def test_lazy_layers_are_gzip_and_cannot_be_zstd(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.rayflake]\nlazy = true\n")
    assert load_project(tmp_path).settings.compression == "gzip"
    (tmp_path / "pyproject.toml").write_text('[tool.rayflake]\nlazy = true\ncompression = "zstd"\n')
    with pytest.raises(UserError, match="Take `compression` out"):
        load_project(tmp_path)
