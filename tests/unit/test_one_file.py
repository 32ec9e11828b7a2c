"""What goes into a SIF or a squashfs. tests/e2e/test_one_file.py has the real sqfstar and Apptainer."""

import io
import os
import random
import subprocess
import tarfile

import pytest

from rayflake.image.one_file.merging import members_in, merged_tar
from rayflake.image.one_file.runtimes import runtime_files
from rayflake.registry.destination import parse_destination
from rayflake_builders.step.root import unpack
from rayflake_core.errors import UserError
from rayflake_core.layers.code import write_code_layer
from rayflake_core.layers.tar import Entry


def _random_entries(chance, link, folder=""):
    entries = {}
    for name in ("a", "b", "é" * 60):
        path, kind = f"{folder}/{name}", chance.choice(["absent", "file", "link", "deleted", *["folder"] * 4])
        if kind == "folder":
            entries[path] = Entry(None, chance.choice([0o755, 0o1777]))
            entries |= _random_entries(chance, link, path) if path.count("/") < 3 else {}
        elif kind == "deleted":
            entries[f"{folder}/.wh.{name}"] = Entry(b"", 0o644)
        elif kind != "absent":
            content = chance.randbytes(chance.choice([0, 1, 512, 513]))
            entries[path] = Entry(link if kind == "link" else content, chance.choice([0o644, 0o755]))
    return entries


def _listing(root):
    def content(path):
        return path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()

    return {path.relative_to(root): (path.lstat().st_mode, content(path)) for path in root.rglob("*")}


@pytest.mark.parametrize("seed", range(30))
def test_the_merged_tar_is_what_unpacking_each_layer_leaves(seed, tmp_path):
    chance, compression = random.Random(seed), ("zstd", "gzip")[seed % 2]
    (link := tmp_path / "link").symlink_to("nowhere/" * 20)
    layers = [tmp_path / str(number) for number in range(4)]
    for layer in layers:
        write_code_layer(_random_entries(chance, link) | {"/always": Entry(b"")}, layer, compression)
    unpack(layers, tmp_path / "expected")
    merged = b"".join(merged_tar(members_in(layer / "layer", compression) for layer in reversed(layers)))
    with tarfile.open(fileobj=io.BytesIO(merged)) as tar:
        assert len(tar.getnames()) == len(set(tar.getnames()))
        tar.extractall(tmp_path / "merged", filter="fully_trusted")
    assert _listing(tmp_path / "merged") == _listing(tmp_path / "expected")


@pytest.mark.parametrize(
    ("settings", "arguments", "printed"),
    [
        ({"Cmd": ["printf", "<%s>", "it's $HOME"]}, [], "<it's $HOME>"),
        ({"Cmd": ["false"]}, ["printf", "<%s>", "$HOME", ""], "<$HOME><>"),
        ({"Entrypoint": ["printf", "<%s>", "a b"]}, [], "<a b>"),
        ({"Entrypoint": ["printf", "<%s>"], "Cmd": ["`c`", "*"]}, [], "<`c`><*>"),
        ({"Entrypoint": ["printf", "<%s>"], "Cmd": ["c"]}, ['"d"'], '<"d">'),
    ],
)
@pytest.mark.parametrize(("kind", "path"), [("sif", "/.singularity.d/runscript"), ("sqsh", "/etc/rc")])
def test_the_start_script_runs_what_docker_would(kind, path, settings, arguments, printed):
    script = runtime_files(kind, {"Env": [], **settings}, None)[path].source.replace(b"/etc/rc.local", b"/no/rc.local")
    assert subprocess.check_output(["bash", "-c", script, "sh", *arguments], text=True) == printed


@pytest.mark.parametrize("value", ["two\nlines", "${HOME}/a", '"quoted"', "'a' and 'b' "])
def test_a_value_that_enroots_file_would_change_is_set_by_the_start_script(value):
    files = runtime_files("sqsh", {"Env": [f"ODD={value}", 'PLAIN=$a "b" c']}, None)
    assert b"ODD" not in files["/etc/environment"].source
    assert b'PLAIN=$a "b" c\n' in files["/etc/environment"].source
    script = files["/etc/rc"].source.replace(b"/etc/rc.local", b"/no/rc.local")
    assert subprocess.check_output(["bash", "-c", script, "sh", "printenv", "ODD"], text=True) == f"{value}\n"


def test_a_file_may_have_a_colon_and_start_at_home(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    destination = parse_destination("sqsh:~/new/a:b.sqsh")
    assert (destination.file_kind, destination.place) == ("sqsh", f"{tmp_path}/new/a:b.sqsh")


@pytest.mark.parametrize("text", ["oci:~/a", "oci:~/a:v1", "oci-archive:~/a", "docker-archive:~/a:name:v1", "dir:~/a"])
def test_any_other_path_may_start_at_home_too(monkeypatch, tmp_path, text):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert parse_destination(text).place == f"{tmp_path}/a"


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("sif:", "Write sif:FILE"),
        ("out/a.sqsh", "write sqsh:out/a.sqsh"),
        ("sif:.", "Name a plain file"),
        ("sif:/", "Name a plain file"),
        ("sif:new/", "Name a plain file"),
        ("sqsh:pipe", "Name a plain file"),
        ("sif:loop", "Name a plain file"),
        ("sif:pipe/new/a.sif", "pipe is no folder"),
    ],
)
def test_a_place_that_can_hold_no_file_is_refused_before_the_build(text, advice, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    os.mkfifo("pipe")
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(UserError, match=advice):
        parse_destination(text)
