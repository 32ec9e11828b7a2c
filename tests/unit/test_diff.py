import json
import random
import tarfile

import pytest

from rayflake.cli import main
from rayflake.registry.image import open_image
from rayflake.supply_chain.diff.compare import compare
from support.layouts import SITE, native, wheel, wheel_files, write_layout

FOLDER = {"type": tarfile.DIRTYPE}


@pytest.fixture
def diff(tmp_path, capsys):
    """Compares two layouts, each given as the arguments of `write_layout`."""

    def run(old, new, *flags):
        folders = [str(write_layout(tmp_path / name, **image)) for name, image in (("a", old), ("b", new))]
        assert main(["diff", *folders, *flags]) == 0
        output = capsys.readouterr().out
        return json.loads(output) if "--json" in flags else output

    return run


def changes(entries, key="name"):
    return {entry[key]: entry["change"] for entry in entries}


def test_the_same_image_has_no_differences(diff):
    image = {"layers": {"system": {"/etc/motd": b"hello"}}, "packages": [native("bash", "5.2")]}
    report = diff(image, image, "--json")
    assert report["identical"]
    assert report["packages"] == report["layers"] == report["config"] == report["files"] == []
    assert (report["bytes"]["new"], report["bytes"]["pull"]) == (0, 0)


def test_packages_added_removed_changed_and_rebuilt(diff):
    old = [wheel("ray", "2.60.0"), wheel("six", "1.17.0"), native("openssl", "3.6.5", "h1_0"), wheel("zstd", "1")]
    new = [wheel("ray", "2.61.0"), wheel("peft", "1.0"), native("openssl", "3.6.5", "h1_1"), native("zstd", "1")]
    text = diff({"layers": {}, "packages": old}, {"layers": {}, "packages": new})
    assert text.partition("Packages\n")[2].partition("\n\n")[0].splitlines() == [
        "  ~ openssl (conda) 3.6.5, rebuilt: openssl-3.6.5-h1_0.conda -> openssl-3.6.5-h1_1.conda",
        "  + peft (pypi) 1.0",
        "  ~ ray (pypi) 2.60.0 -> 2.61.0",
        "  - six (pypi) 1.17.0",
        "  + zstd (conda) 1",
        "  - zstd (pypi) 1",
    ]
    assert "inventory.json" not in text


@pytest.mark.parametrize(
    ("planted", "aspects"),
    [
        ({"content": b"b"}, ["content"]),
        ({"mode": 0o755}, ["mode"]),
        ({"gid": 100}, ["owner"]),
        ({"mtime": 86400}, ["time"]),
        ({"pax_headers": {"SCHILY.xattr.user.note": "x"}}, ["attributes"]),
        ({"type": tarfile.SYMTYPE, "linkname": "other", "content": b""}, ["type", "content", "target"]),
    ],
)
def test_a_planted_difference_is_named_with_its_package(diff, planted, aspects):
    def image(file):
        files = wheel_files("my_lib", "1.0", {"my_lib/a.py": file, "my_lib/b.py": b"same"})
        return {"layers": {"python": files}, "packages": [wheel("my-lib", "1.0")]}

    report = diff(image(b"a"), image({"content": b"a"} | planted), "--json")
    assert report["packages"] == []
    assert report["files"] == [
        {"path": f"{SITE}/my_lib/a.py", "change": "changed", "differsIn": aspects, "package": "my-lib"}
    ]


def test_a_new_version_explains_its_own_files_and_hides_no_others(diff):
    def image(version):
        mark = version.encode()
        python = wheel_files("up", version, {f"up/v{version}/x.py": mark, "../../../bin/up": mark})
        python |= {f"{SITE}/up/v{version}": FOLDER, f"{SITE}/up/v{version}/__pycache__/x.cpython-313.pyc": mark}
        python |= wheel_files("still", "1", {"still.py": b""}) | {f"{SITE}/__pycache__/still.cpython-313.pyc": mark}
        system = {f"usr/conda-meta/lz4-c-{version}-h0_0.json": b'{"files": ["bin/lz4"]}', "./usr/bin/lz4": mark}
        packages = [wheel("up", version), wheel("still", "1"), native("lz4-c", version), native("bash", "5")]
        return {"layers": {"system": system | {f"/var/empty{version}": FOLDER}, "python": python}, "packages": packages}

    files = diff(image("1"), image("2"), "--json")["files"]
    assert [(file["path"], file["change"], file["package"]) for file in files] == [
        (f"{SITE}/__pycache__/still.cpython-313.pyc", "changed", "still"),
        ("/var/empty1", "removed", None),
        ("/var/empty2", "added", None),
    ]


def test_a_file_that_moves_to_another_layer_has_not_changed(diff):
    report = diff({"layers": {"one": {"/a": b"a"}}}, {"layers": {"two": {"/a": b"a"}}}, "--json")
    assert changes(report["layers"]) == {"one": "removed", "two": "added"}
    assert report["files"] == []


def test_shared_layers_and_wholly_upgraded_ones_are_not_read(tmp_path, capsys):
    for version in ("1", "2"):
        layers = {"cuda": {"/cuda": b"same"}, "torch": {"/torch": version.encode()}}
        folder = write_layout(tmp_path / version, layers, [wheel("torch", version, "torch")])
        for layer in open_image(str(folder), tmp_path).layers[:2]:
            folder.joinpath("blobs", *layer.digest.split(":")).unlink()
    assert main(["diff", str(tmp_path / "1"), str(tmp_path / "2")]) == 0
    assert "~ torch (pypi) 1 -> 2" in capsys.readouterr().out


def test_a_node_pulls_every_layer_from_the_first_that_differs(diff, tmp_path):
    def image(middle):
        noise = random.Random(0)
        return {"layers": {"low": {"/l": noise.randbytes(9000)}, "mid": {"/m": middle}, "top": {"/t": b"t"}}}

    counts = diff(image(b"1"), image(b"2"), "--json")["bytes"]
    low, mid, top, listing = (layer.size for layer in open_image(str(tmp_path / "b"), tmp_path).layers)
    assert counts == {"total": low + mid + top + listing, "new": mid, "pull": mid + top + listing}


def test_another_compression_costs_a_node_nothing(diff):
    layers = {"system": {"/a": b"a"}}
    report = diff({"layers": layers}, {"layers": layers, "compression": "gzip"}, "--json")
    assert changes(report["layers"]) == {"system": "recompressed", "inventory": "recompressed"}
    assert (report["bytes"]["new"], report["bytes"]["pull"]) == (report["bytes"]["total"], 0)


def test_config_is_compared_by_variable_and_label(diff):
    old = {"Env": ["A=1", "B=x=y", "EMPTY="], "User": "ray", "Labels": None}
    new = {"Env": ["B=x=z", "A=1"], "User": "ray", "Labels": {"team": "ml"}, "Entrypoint": ["tini"]}
    text = diff({"layers": {}, "config": old}, {"layers": {}, "config": new})
    assert '  + Entrypoint: ["tini"]\n  ~ Env.B: "x=y" -> "x=z"\n  - Env.EMPTY: ""\n  + Labels.team: "ml"\n' in text


def test_a_long_list_of_files_is_cut_and_odd_names_are_quoted(diff):
    files = {f"/f{number:02}": b"" for number in range(59)} | {"/a\n\udcff": b""}
    text = diff({"layers": {"code": {}}}, {"layers": {"code": files}, "compression": "gzip"})
    assert '  + "/a\\n\\udcff"\n' in text
    assert "  + /f48\n  and 10 more, which --json lists\n" in text


def test_a_layout_with_several_tags_needs_one_named(tmp_path, capsys):
    folder = write_layout(tmp_path / "image", {})
    index = json.loads((folder / "index.json").read_text())
    tag = "org.opencontainers.image.ref.name"
    index["manifests"] = [index["manifests"][0] | {"annotations": {tag: name}} for name in ("v1", "v2")]
    (folder / "index.json").write_text(json.dumps(index))
    assert main(["diff", f"oci:{folder}:v1", f"oci:{folder}:v2"]) == 0
    assert main(["diff", f"oci:{folder}:v1", f"oci:{folder}"]) == 1
    assert "Its tags: v1, v2." in capsys.readouterr().err


def _blob(folder):
    return folder.joinpath("blobs", *open_image(str(folder), folder).layers[0].digest.split(":"))


@pytest.mark.parametrize("compression", ["zstd", "gzip"])
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: folder.rename(folder.with_name("gone")), "does not exist. Give an OCI layout"),
        (lambda folder: (folder / "index.json").unlink(), "is no image. Give an OCI layout"),
        (lambda folder: (folder / "index.json").write_text("[1"), "its manifest is damaged"),
        (lambda folder: _blob(folder).write_bytes(_blob(folder).read_bytes()[:20]), "the layer code is incomplete"),
        (lambda folder: _blob(folder).write_bytes(_blob(folder).read_bytes()[::-1]), "the layer code is damaged"),
    ],
)
def test_a_bad_image_is_named_with_the_cause(tmp_path, capsys, damage, message, compression):
    good, bad = (write_layout(tmp_path / n, {"code": {"/a": n.encode()}}, compression=compression) for n in "ab")
    damage(bad)
    assert main(["diff", str(good), str(bad)]) == 1
    error = capsys.readouterr().err
    assert str(bad) in error
    assert message in error


def test_an_image_from_another_builder_is_refused(tmp_path, capsys):
    folder = str(write_layout(tmp_path / "image", {"base": {"/a": b""}}, packages=None))
    assert main(["diff", folder, folder]) == 1
    assert "rayflake did not build it" in capsys.readouterr().err


def test_what_a_step_deletes_is_removed(tmp_path):
    layers = {"a": {}, "b": {"step-trim": {"/usr/.wh.share": b""}}}
    old, new = (open_image(str(write_layout(tmp_path / name, layers[name])), tmp_path) for name in "ab")
    assert [(each["path"], each["change"]) for each in compare(old, new)["files"]] == [("/usr/share", "removed")]
