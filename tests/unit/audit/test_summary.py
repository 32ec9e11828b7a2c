import json
import os

import pytest

from rayflake_core.audit.summary import summarize

SITE = "/usr/lib/python3.12/site-packages"


def test_the_order_of_entries_does_not_show(layer):
    files = {"b/x.py": "1", "a/y.py": "2", "a/z": "-> y.py"}
    one = layer({"pypi:a": files, "pypi:b": {"c.py": ""}})
    other = layer({"pypi:b": {"c.py": ""}, "pypi:a": dict(reversed(files.items()))})
    assert json.dumps(one) == json.dumps(other)
    assert one["links"] == {f"{SITE}/a/z": "y.py"}


def test_bytecode_is_left_out(layer):
    assert list(layer({"pypi:a": {"a/x.py": "", "a/__pycache__/x.pyc": ""}})["files"]["pypi:a"]) == [f"{SITE}/a"]


def test_the_later_owner_wins_and_the_earlier_is_remembered(layer, make_elf):
    summary = layer({"conda:old": {"/usr/lib/libx.so": make_elf()}, "conda:new": {"/usr/lib/libx.so": "text"}})
    assert (list(summary["files"]), summary["elf"]) == (["conda:new"], {})
    assert [entry[:2] for entry in summary["replaced"]] == [["/usr/lib/libx.so", "conda:old"]]


def test_a_fingerprint_follows_the_size_and_both_ends(layer):
    body = "x" * 200_000
    files = {
        "/d/same": body,
        "/d/again": body,
        "/d/start": f"y{body[1:]}",
        "/d/end": f"{body[1:]}y",
        "/d/size": body * 2,
    }
    fingerprints = layer({"project": files})["files"]["project"]["/d"]
    assert fingerprints["same"] == fingerprints["again"]
    assert len(set(fingerprints.values())) == 4


def test_odd_names_and_damaged_files_survive_json(tmp_path, make_elf):
    name = os.fsdecode(b"caf\xe9.so")
    (tmp_path / name).write_bytes(make_elf().read_bytes()[:100])
    (tmp_path / "link").symlink_to(name)
    summary = summarize((f"/workspace/{file.name}", file, "project") for file in tmp_path.iterdir())
    assert json.loads(json.dumps(summary).encode()) == summary
    assert sorted(summary["files"]["project"]["/workspace"]) == [name, "link"]
    assert summary["elf"] == {}


@pytest.mark.parametrize(
    ("source", "imported"),
    [
        ("from . import _core", True),
        ("from ._core import *", True),
        ("import os, pkg._core as core", True),
        ("from .sub.api import run", True),
        ("try:\n    from . import _core\nexcept ImportError:\n    pass", False),
        ("def load():\n    from . import _core", False),
        ('"""\nimport pkg._core\n"""', False),
        ("import _core", False),
        ("print 'Python 2'\0", False),
    ],
)
def test_a_compiled_module_is_imported_only_if_nothing_can_skip_it(layer, make_elf, source, imported):
    files = {
        "pkg/__init__.py": source,
        "pkg/sub/__init__.py": "",
        "pkg/sub/api.py": "from .._core import run",
        "pkg/_core.abi3.so": make_elf(),
    }
    assert layer({"pypi:pkg": files})["elf"][f"{SITE}/pkg/_core.abi3.so"].get("imported", False) == imported


@pytest.mark.parametrize(
    ("path", "imported"),
    [
        ("odbc.cpython-312-x86_64-linux-gnu.so", True),
        ("pkg/pkg.abi3.so", True),
        ("_fast.so", False),
        ("libx.so", False),
    ],
)
def test_a_compiled_module_can_be_the_package_itself(layer, make_elf, path, imported):
    summary = layer({"pypi:pkg": {"pkg/__init__.py": "", path: make_elf()}})
    assert summary["elf"][f"{SITE}/{path}"].get("imported", False) == imported
