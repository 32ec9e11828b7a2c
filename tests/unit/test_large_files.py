"""A large file is copied and checked in pieces."""

import hashlib
import random
import sys
import tempfile
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayflake.model.project import load_project
from rayflake.plan.code import pieces, reading
from rayflake.plan.inputs import read_inputs
from rayflake.plan.outline import outline_of
from rayflake.plan.planner import make_plan
from rayflake.plan.steps import _content_of
from support.made_up_tokens import made_up_token
from support.process import run
from support.projects import write_files

PIECE = 2**16
PROJECT = {"pyproject.toml": '[tool.rayflake]\ninclude = ["data"]', "pylock.toml": 'lock-version = "1.0"\n'}


@pytest.fixture
def inputs_with(tmp_path, monkeypatch):
    monkeypatch.setattr(pieces, "_PIECE", PIECE)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    project = load_project(write_files(tmp_path / "project", PROJECT))
    outline = outline_of(make_plan(project), [], None)
    (project.folder / "data").mkdir()

    def inputs(**files):
        for name, content in files.items():
            (project.folder / "data" / name.replace("_", ".")).write_bytes(content)
        return read_inputs(project, outline, Path(tempfile.mkdtemp(dir=tmp_path), "copies"))

    return inputs


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(lengths=st.lists(st.sampled_from([0, 1, 80, 16_383, 16_384, 40_000, PIECE]), max_size=20))
def test_pieces_cover_the_text_and_know_their_lines(lengths):
    text = b"\n".join(random.Random(at).randbytes(each).replace(b"\n", b" ") for at, each in enumerate(lengths))
    blocks, end = [text[at : at + PIECE] for at in range(0, len(text), PIECE)], 0
    assert b"".join(pieces.at_line_ends(blocks)) == text
    for (lines, piece), new in zip(pieces.overlapping(blocks), pieces.at_line_ends(blocks), strict=True):
        start = end + len(new) - len(piece)
        assert (text[start : start + len(piece)], text.count(b"\n", 0, start)) == (piece, lines)
        assert start <= max(0, end - 2**14)
        end += len(new)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("filler", ["words \n", "words  "])
def test_a_token_is_found_across_the_cut_with_its_line(inputs_with, filler, encoding):
    above = filler * ((5 * PIECE - 20) // len(filler))
    (finding,) = inputs_with(a_csv=f"{above}{made_up_token('hugging-face')} {above}".encode(encoding)).findings
    assert f"holds a Hugging Face token in line {above.count(chr(10)) + 1}." in finding.message


def test_a_file_with_a_key_across_the_cut_stays_out_and_leaves_no_copy(inputs_with):
    key = "-----BEGIN " + f"PRIVATE KEY-----\n{'A' * 64}\n"
    inputs = inputs_with(a_bin=bytes(5 * PIECE - 40) + key.encode() + bytes(PIECE))
    assert (inputs.files.code.secrets, list(inputs.copies.folder.rglob("*.bin"))) == (["data/a.bin"], [])


def test_a_long_list_of_dependencies_loses_its_logins(inputs_with):
    line = b"six @ https://%bx.test/six.whl\n"
    inputs = inputs_with(deps_txt=line % b"me:hunter2@" * 10_000)
    assert (inputs.copies.code["data/deps.txt"].source.read_bytes(), inputs.findings) == (line % b"" * 10_000, [])


def test_neither_one_large_file_nor_many_small_ones_are_held_in_memory(inputs_with, monkeypatch):
    files = {"a_bin": bytes(2**23), **{f"m{number}_py": bytes(2**17) for number in range(64)}}
    whole = inputs_with(**files, z_py=b"os.system('git rev-parse HEAD')".ljust(2**17))
    monkeypatch.setattr(reading, "_MOST_IN_MEMORY", 2**20)
    tracemalloc.start()
    try:
        inputs, peak = inputs_with(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2**22
    assert (inputs.copies.code_digest, inputs.findings) == (whole.copies.code_digest, whole.findings)
    assert [each.id for each in inputs.findings] == ["git:data/z.py"]


@pytest.mark.slow
@pytest.mark.parametrize("block", [random.Random(0).randbytes(2**20), b"some words here\n" * 2**16], ids=["bin", "txt"])
def test_the_largest_file_becomes_a_layer_under_a_cap_on_memory(tmp_path, block):
    (write_files(tmp_path, PROJECT) / "data").mkdir()
    with (tmp_path / "data/weights.txt").open("wb") as file:
        file.writelines([block] * 490)
    program = """if True:
        import resource, sys
        from pathlib import Path
        from rayflake.model.project import load_project
        from rayflake.plan.inputs import prepare_inputs
        from rayflake.plan.outline import outline_of
        from rayflake.plan.planner import make_plan
        from rayflake_core.layers.code import code_entries, write_code_layer

        resource.setrlimit(resource.RLIMIT_AS, (400_000_000, 400_000_000))
        project = load_project(top := Path(sys.argv[1]))
        files = prepare_inputs(project, outline_of(make_plan(project), [], None), top / "copies").copies.code
        write_code_layer(code_entries(files, [], "3.13", "0:0"), top / "layer", "zstd")
        print(files["data/weights.txt"].source.stat().st_size >> 20)
    """
    try:
        assert run(sys.executable, "-c", program, tmp_path).stdout == "490\n"
    finally:
        run("rm", "-r", tmp_path)


def test_a_large_file_of_a_step_is_hashed_in_pieces_and_with_either_line_end(tmp_path):
    (tmp_path / "weights").write_bytes(content := b"\r\r\n" * 2**23 + b"\r")
    tracemalloc.start()
    try:
        digest, peak = _content_of(tmp_path / "weights"), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert digest == hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()
    assert peak < len(content)
