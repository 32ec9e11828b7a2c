"""Whatever stands anywhere in a file that `diff` or `scan` reads, the result is an answer or advice."""

import hashlib
import json

import pytest

from rayflake.cli import main
from rayflake.registry.image import INVENTORY
from rayflake.supply_chain.scan.allowlist import read_allowlist
from rayflake.supply_chain.scan.packages import read_packages
from rayflake_core.errors import UserError
from support.layouts import SITE, inventory, native, wheel, write_layout
from support.sboms import write_sboms

PACKAGES = [wheel("six", "1.17.0"), native("openssl", "3.6.5")]
STRANGE = ["null", "true", "-1", "1e999", "9" * 400, '""', r'"\u0000\ud800"', "[]", "[[]]", "{}", '{"a": {}}']
STRANGE += ["[" * depth + "]" * depth for depth in (900, 100_000)]


def with_each_value_marked(value):
    yield "MARK"
    if isinstance(value, dict):
        yield from (value | {key: each} for key in value for each in with_each_value_marked(value[key]))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from ([*value[:index], each, *value[index + 1 :]] for each in with_each_value_marked(item))


def variants(document):
    for marked in with_each_value_marked(document):
        yield from (json.dumps(marked).replace('"MARK"', strange).encode() for strange in STRANGE)


@pytest.fixture
def diff(tmp_path, capsys):
    """Compares a sound image with another. Returns the error, which must name that one."""
    sound = write_layout(tmp_path / "sound", {"system": {"/a": b""}}, [wheel("six", "1.16.0"), PACKAGES[1]])

    def run(other):
        status = main(["diff", str(sound), str(other)])
        error = capsys.readouterr().err
        assert (status, str(other) in error) in [(0, False), (1, True)]
        return error

    return run


@pytest.mark.parametrize("part", ["index", "manifest", "config"])
def test_an_images_own_documents(tmp_path, diff, part):
    folder = write_layout(tmp_path / "image", {}, PACKAGES, {"Env": ["A=1"], "Labels": {"a": "b"}, "Cmd": ["sh"]})
    path = folder / "index.json"
    if part != "index":
        path = folder / "blobs" / json.loads(path.read_bytes())["manifests"][0]["digest"].replace(":", "/")
    if part == "config":
        path = folder / "blobs" / json.loads(path.read_bytes())["config"]["digest"].replace(":", "/")
    errors = []
    for content in variants(json.loads(path.read_bytes())):
        path.write_bytes(content)
        errors.append(diff(folder))
    assert any("is damaged (it is nested too deeply)" in error for error in errors)


def image_with(folder, layer, path, content):
    folder /= hashlib.sha256(content).hexdigest()
    if folder.exists():
        return folder
    return write_layout(folder, {layer: {path: content}}, None if layer == "inventory" else PACKAGES)


def test_the_inventory(tmp_path, diff):
    errors = [diff(image_with(tmp_path, "inventory", INVENTORY, each)) for each in variants(inventory(PACKAGES[0]))]
    assert any("packages[0].version is not text" in error for error in errors)


def test_a_packages_list_of_files(tmp_path, diff):
    record = "/usr/conda-meta/openssl-3.6.5-h0_0.json"
    errors = [diff(image_with(tmp_path, "system", record, each)) for each in variants({"files": ["bin/openssl"]})]
    assert any("files[0] is not text" in error for error in errors)
    assert "is damaged" in diff(image_with(tmp_path, "system", f"{SITE}/six-1.dist-info/RECORD", b"a" * 200_000))


@pytest.mark.parametrize("file", ["sbom.spdx.json", "sbom.cdx.json"])
def test_an_sbom(tmp_path, file):
    write_sboms({"inventory": inventory(*PACKAGES), "wheels": {}}, tmp_path / "sbom")
    path, errors = tmp_path / "sbom" / file, []
    for content in variants(json.loads(path.read_bytes())):
        path.write_bytes(content)
        try:
            packages = read_packages(path)
        except UserError as error:
            errors.append(str(error))
        else:
            assert all(type(text) is str for each in packages for text in (each.name, each.version, each.purl))
            assert all(cpe.isprintable() for each in packages for cpe in each.cpes)
    assert all(error.startswith(str(path)) for error in errors)
    assert any(f"].{'purl' if 'cdx' in file else 'referenceLocator'} is not text" in error for error in errors)


@pytest.mark.parametrize("key", ["version", "allow", "id", "package", "reason", "review-by"])
def test_an_allowlist(tmp_path, key):
    entry = {"id": '= "CVE-2023-4911"', "package": '= "a"', "reason": '= "b"', "review-by": "= 2027-03-31"}
    deep = ["= " + "[" * 5000 + "]" * 5000, ".a" * 1500 + " = 1"]
    path = tmp_path / "allow.toml"
    for value in ["= true", "= -1", "= nan", "= [[1]]", "= 07:00:00", "= " + "9" * 5000, "= 0x" + "f" * 5000, *deep]:
        lines = [f"{name} {each}" for name, each in (entry | {key: value}).items()]
        path.write_text("\n".join(["[[allow]]", *lines]) if key in entry else f"{key} {value}")
        with pytest.raises(UserError, match=r"allow\.toml"):
            read_allowlist(path)
