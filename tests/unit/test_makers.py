"""Layers from recipes, with this Python for the image's."""

import gzip
import importlib.util
import io
import json
import marshal
import platform
import py_compile
import random
import shutil
import sys
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
import zstandard

from rayflake_core.errors import BuildError
from rayflake_core.layers.layout import digest_of_bytes
from rayflake_core.layers.tar import Entry
from rayflake_make.bytecode import PYTHON, bytecode_of
from rayflake_make.conda.activation import activated_variables
from rayflake_make.environment import OLD_PATH
from rayflake_make.layers.wheels import WheelLayer
from rayflake_make.recipe import NeedsSandbox, Packing, Supplies
from rayflake_make.spill import Spill
from rayflake_make.wheel.install import Wheel
from support.projects import make_wheel

PREFIX, RELEASE = Path(sys.base_prefix), platform.python_version().rpartition(".")[0]
SITE = f"usr/lib/python{RELEASE}/site-packages"


@dataclass
class Layer:
    folder: Path
    # The wheels whose files were asked for.
    read: set

    def document(self, name):
        return json.loads((self.folder / name).read_bytes())

    def blob(self):
        return self.folder / "layer"

    @property
    def tar(self):
        with self.blob().open("rb") as file:
            if self.document("layer.json")["mediatype"].endswith("gzip"):
                return gzip.decompress(file.read())
            return zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True).read()

    @property
    def files(self):
        with tarfile.open(fileobj=io.BytesIO(self.tar)) as tar:
            return [(each.name, tar.extractfile(each).read() if each.isfile() else None) for each in tar]


def layer_of(folder, wheels, earlier=(), compression="zstd"):
    """`wheels` has each one's files, by its name."""
    scratch = Path(tempfile.mkdtemp(dir=folder))
    archives = {name: make_wheel(scratch, name, "1", files) for name, files in sorted(wheels.items())}
    listed = tuple(
        Wheel(name, file.name, digest_of_bytes(repr(wheels[name]).encode())) for name, file in archives.items()
    )
    layer = Layer(scratch / "out", set())

    def paths(needs):
        layer.read |= {need.removeprefix("pypi:") for need in needs if need != PYTHON}
        return [PREFIX if need == PYTHON else archives[need.removeprefix("pypi:")] for need in needs]

    layer.folder.mkdir()
    recipe = WheelLayer(name="pure-0", packing=Packing(compression), python=platform.python_version(), wheels=listed)
    recipe.make(Supplies(scratch, paths, earlier=earlier), layer.folder)
    return layer


@pytest.mark.parametrize("compression", ["zstd", "gzip"])
def test_a_changed_layer_reads_only_the_new_wheel(compression, tmp_path):
    wheels = {name: {f"{name}/__init__.py": "", f"shared/{name}.py": ""} for name in "acd"}
    first = layer_of(tmp_path, wheels, compression=compression)
    second = layer_of(tmp_path, wheels | {"b": {"b.py": ""}}, [first], compression)
    assert (first.read, second.read) == (set("acd"), {"b"})
    assert second.document("layer.json")["diff_ids"] == digest_of_bytes(second.tar)
    assert f"{SITE}/shared/__pycache__/a.cpython-{RELEASE.replace('.', '')}.pyc" in dict(second.files)


@pytest.mark.parametrize("seed", range(6))
def test_a_layer_is_the_same_from_earlier_frames_as_from_nothing(seed, tmp_path):
    choice, wheels, earlier = random.Random(seed), {}, []
    for _ in range(5):
        name = choice.choice("abcde")
        shared = choice.sample(["tests/__init__.py", "docs/a.txt", "README", "Readme", f"{name}.py"], 2)
        wheels = {each: files for each, files in wheels.items() if choice.random() > 0.15}
        wheels[name] = {path: f"# {name}{choice.random()}" for path in shared}
        spliced, fresh = layer_of(tmp_path, wheels, earlier[-1:]), layer_of(tmp_path, wheels)
        earlier.append(spliced)
        for file in fresh.folder.iterdir():
            assert (spliced.folder / file.name).read_bytes() == file.read_bytes(), file.name
        names = [name for name, _ in spliced.files]
        assert len(names) == len(set(names))
        assert all(name.rpartition("/")[0] in ["", *names[:at]] for at, name in enumerate(names))
        winners = {f"{SITE}/{path}": text.encode() for each in sorted(wheels) for path, text in wheels[each].items()}
        assert winners.items() <= dict(spliced.files).items()


def test_the_loser_of_a_path_is_in_the_summary(tmp_path):
    summary = layer_of(tmp_path, {"a": {"same.py": "1"}, "b": {"same.py": "2"}}).document("summary.json")
    assert [each[:2] for each in summary["replaced"]] == [[f"/{SITE}/same.py", "pypi:a"]]
    assert [owner for owner, folders in summary["files"].items() if f"/{SITE}" in folders] == ["pypi:b"]


def test_a_wheel_cannot_leave_its_folder(tmp_path):
    with pytest.raises(BuildError, match=r"not a valid wheel: \.\./\.\./x leads out of it"):
        layer_of(tmp_path, {"a": {"../../x": ""}})


def test_bytecode_is_what_py_compile_writes_but_for_bad_syntax_and_a_computed_nan(tmp_path):
    sources = {"a": "def f(é):\n  return {1, 2}, '\\d'", "old": "print 1", "nan": "x = 1e999 - 1e999", "empty": ""}
    entries = {f"/usr/{name}.py": Entry(text.encode()) for name, text in sources.items()}
    compiled = bytecode_of(entries, "/usr", PREFIX, RELEASE, Spill(tmp_path))
    assert list(compiled) == [importlib.util.cache_from_source(f"/usr/{name}.py") for name in ("a", "empty")]
    (tmp_path / "a.py").write_text(sources["a"])
    mode = py_compile.PycInvalidationMode.CHECKED_HASH
    with pytest.warns((SyntaxWarning, DeprecationWarning)):
        theirs = Path(py_compile.compile(tmp_path / "a.py", tmp_path / "a.pyc", "/usr/a.py", invalidation_mode=mode))
    ours = next(iter(compiled.values())).source
    assert (ours[:16], marshal.loads(ours[16:])) == (theirs.read_bytes()[:16], marshal.loads(theirs.read_bytes()[16:]))


def activated(folder, script, *, in_sandbox=False):
    entries = {"/usr/etc/conda/activate.d/tool.sh": Entry(script.encode()), "/usr/share/tool/data": Entry(b"")}
    shell = Path(shutil.which("bash")).parents[1] if in_sandbox else None
    return activated_variables(entries, Supplies(Path(tempfile.mkdtemp(dir=folder)), list, shell=shell))


def test_a_plain_activation_script_needs_no_sandbox(tmp_path):
    script = """#!/bin/sh
        export TOOL_OLD="${TOOL:-}"; echo Activated
        if [ -d "$CONDA_PREFIX/share/tool" ]; then export TOOL="$CONDA_PREFIX/share/tool"; fi
        [ ! -d "${CONDA_PREFIX}"/share/absent ] || export ABSENT=1
        export PATH="$CONDA_PREFIX/tool/bin:$PATH" CATALOG="file://$CONDA_PREFIX/a file:///etc/xml/catalog"
    """
    expected = {"TOOL": "/usr/share/tool", "PATH": f"/usr/tool/bin:{OLD_PATH}"}
    expected["CATALOG"] = "file:///usr/a file:///etc/xml/catalog"
    assert activated(tmp_path, script) == activated(tmp_path, script, in_sandbox=True) == expected


@pytest.mark.parametrize(
    "script",
    [
        "export A=$(basename a/b)",
        "touch {}/made",
        "echo >$CONDA_PREFIX/made",
        "[ -d /etc ] && export A=1",
        '[ -d "/etc" ] && export A=1',
        "export A=$OSTYPE",
        "eval 'export A=1'",
    ],
)
def test_one_that_starts_a_program_or_looks_at_the_machine_needs_it(script, tmp_path):
    with pytest.raises(NeedsSandbox, match=r"tool\.sh"):
        activated(tmp_path, script.format(tmp_path))
    assert list(tmp_path.rglob("made")) == []
