"""An image as a SIF or a squashfs, with the pinned sqfstar and Apptainer. Nothing here is enroot itself."""

import filecmp
import json
import os
import re
import shutil
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from rayflake.image.downloads import Downloads
from rayflake.image.host_programs import sqfstar
from rayflake.image.one_file.bases import base_file
from rayflake.image.one_file.runtimes import DIGEST_LABEL
from rayflake.image.one_file.writing import write_file, write_layout_as_file
from rayflake.image.parts import Base, part_in
from rayflake.plan.code.outputs import is_own_file
from rayflake_core.errors import UserError
from rayflake_core.layers.code import write_code_layer
from rayflake_core.layers.image import write_image
from rayflake_core.layers.layout import layer_in
from rayflake_core.layers.tar import Entry
from support.apptainer import pinned_apptainer
from support.podman import load, podman
from support.process import run
from support.projects import last_layout, manifest_digest, rayflake, small_project

ODD = 'it\'s "$HOME" `id` \\ ${PATH}\nand a second line'
SETTINGS = {
    "Env": ["HOME=/home/ray", "LD_LIBRARY_PATH=/own", f"ODD={ODD}", "PATH=/bin", "PLAIN=image's"],
    "Entrypoint": ["sh", "-c", 'printf "<%s>" "$@"', "sh"],
    "Cmd": ["a b"],
    "Labels": {"team": "é"},
}
LONG, NOT_UTF8 = f"/kept/{'n' * 200}", os.fsdecode(b"/kept/caf\xe9 [1]*")
DOWNLOADS = Downloads(None, "")


def tool(name, *arguments, **variables):
    folder = pinned_apptainer().parent
    return run(folder / name, *arguments, env={"PATH": f"{folder}:{os.environ['PATH']}", **variables}).stdout


@pytest.fixture(scope="module")
def layers(tmp_path_factory):
    """This machine's shell, and a layer that deletes and replaces."""
    libraries = re.findall(r"/\S+", run("ldd", "/bin/sh").stdout)
    lower = {path: Entry(Path(path).read_bytes()) for path in ("/bin/sh", *libraries)}
    lower |= dict.fromkeys(("/dev", "/proc", "/sys", "/tmp", "/var/tmp"), Entry())
    lower |= dict.fromkeys(("/gone/a", "/kept/a", "/etc/passwd", LONG, NOT_UTF8), Entry(b"old", 0o644, "1000:100"))
    upper = {"/.wh.gone": Entry(b""), "/kept/a": Entry(b"new\n"), "/kept/big": Entry(os.urandom(2**20) * 5)}
    folders = [tmp_path_factory.mktemp("layers") / "layer" for _ in range(2)]
    for entries, folder in zip((lower, upper), folders, strict=True):
        write_code_layer(entries, folder, "zstd")
    (folders[-1] / "config.json").write_text(json.dumps(SETTINGS))
    return folders


@pytest.fixture(params=[False], ids=["plain"])
def oci(request, layers, tmp_path):
    write_image(tmp_path / "oci", SETTINGS, list(map(layer_in, layers)), "amd64", "tag", lazy=request.param)
    return tmp_path / "oci"


def written(oci, file):
    write_layout_as_file(oci, file, file.suffix[1:], sqfstar(DOWNLOADS))
    return file


@pytest.mark.parametrize("oci", [False, True], ids=["plain", "lazy"], indirect=True)
def test_apptainer_reads_the_sif_and_finds_the_digest(oci, tmp_path):
    sif = written(oci, tmp_path / "a.sif")
    labels = json.loads(tool("apptainer", "inspect", "--json", sif))["data"]["attributes"]["labels"]
    assert labels == {"team": "é", DIGEST_LABEL: manifest_digest(oci)}
    # As `apptainer sign` does.
    tool("apptainer", "sif", "add", "--datatype=7", sif, __file__)
    assert tool("apptainer", "run", "--userns", sif) == "<a b>"


def test_the_images_variables_beat_the_hosts_and_the_users_beat_both(oci, tmp_path):
    script = 'printf "%s|" "$ODD" "$PLAIN" "$HOSTS" "$LD_LIBRARY_PATH" "$PYTHONPATH" "$PYTHONUSERBASE"'
    command = written(oci, tmp_path / "a.sif"), "sh", "-c", script
    hosts = dict.fromkeys(("ODD", "PLAIN", "HOSTS", "PYTHONPATH", "PYTHONUSERBASE"), "host's")
    seen = tool("apptainer", "exec", "--userns", *command, **hosts).split("|")
    assert seen == [ODD, "image's", "host's", "/own:/.singularity.d/libs", "", "/home/ray/.local", ""]
    seen = tool("apptainer", "exec", "--userns", "--env=PLAIN=mine,PYTHONPATH=/mine", *command, **hosts).split("|")
    assert (seen[1], seen[4]) == ("mine", "/mine")


def test_the_squashfs_unpacks_to_the_images_files_and_enroots(oci, tmp_path):
    sqsh, root = written(oci, tmp_path / "a.sqsh"), tmp_path / "root"
    assert "Compression gzip" in tool("unsquashfs", "-s", sqsh)
    tool("unsquashfs", "-user-xattrs", "-d", root, sqsh)
    kept = {f"/kept/{file.name}": file.read_bytes()[:4] for file in (root / "kept").iterdir() if file.name != "big"}
    assert kept == {"/kept/a": b"new\n", LONG: b"old", NOT_UTF8: b"old"}
    assert not list(root.glob("*gone"))
    assert "PLAIN=image's" in (root / "etc/environment").read_text().splitlines()
    assert (root / "etc/rc").read_text().startswith(f"# enroot-provenance: {manifest_digest(oci)}\n")
    assert run(shutil.which("chroot"), root, "/bin/sh", "/etc/rc", "c", env={"PATH": "/bin"}).stdout == "<c>"
    # What Pyxis does to skip the entrypoint.
    (root / "etc/rc.local").write_text('exec "$@"\n')
    assert run("chroot", root, "/bin/sh", "/etc/rc", "/bin/sh", "-c", 'printf %s "$ODD"').stdout == ODD


@pytest.mark.parametrize("kind", ["sif", "sqsh"])
def test_the_bytes_do_not_depend_on_the_name_the_cores_or_the_variables(kind, oci, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 1)
    first = written(oci, tmp_path / f"a.{kind}")
    monkeypatch.setattr(os, "cpu_count", lambda: 200)
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1")
    second = written(oci, tmp_path / f"new folder/-b.{kind}")
    assert filecmp.cmp(first, second, shallow=False)


@pytest.mark.parametrize("kind", ["sif", "sqsh"])
def test_the_file_is_known_for_an_output_and_so_stays_out_of_the_next_image(kind, oci, tmp_path):
    assert is_own_file(written(oci, tmp_path / f"a.{kind}"))
    tool("mksquashfs", oci, tmp_path / "data.sqsh")
    assert not is_own_file(tmp_path / "data.sqsh")


def test_a_failure_keeps_the_old_file_and_leaves_nothing(layers, tmp_path):
    (cut := tmp_path / "cut").write_bytes((layers[1] / "layer").read_bytes()[: 2**19])
    (out := tmp_path / "out").mkdir()
    run("mount", "-t", "tmpfs", "-o", "size=64k", "tmpfs", out)
    try:
        (file := out / "a.sif").write_text("old")
        with pytest.raises(UserError, match="No space left"):
            write_file(file, "sif", [(layers[1] / "layer", "zstd")], SETTINGS, sqfstar(DOWNLOADS))
        assert {each.name: each.read_text() for each in out.iterdir()} == {"a.sif": "old"}
    finally:
        run("umount", out)
    with pytest.raises(tarfile.ReadError):
        write_file(out / "a.sif", "sif", [(cut, "zstd")], SETTINGS, sqfstar(DOWNLOADS))
    assert not list(out.iterdir())


def test_a_base_is_written_once_for_many_who_ask(layers, tmp_path, monkeypatch):
    writes, shared = [], tmp_path / "shared"
    monkeypatch.setattr("rayflake.image.one_file.bases.sqfstar", lambda each: writes.append(each) or sqfstar(each))
    base = Base("key", [part_in(folder, "layer", "key") for folder in layers])
    extras = {"/job/run": Entry(), "/kept/a": Entry(b"")}
    shared.mkdir()
    for name, time in (("killed", (0, 0)), ("busy", None)):
        (shared / f".rayflake-{name}.partial").touch()
        os.utime(shared / f".rayflake-{name}.partial", time)
    with ThreadPoolExecutor(4) as pool:
        [file] = set(pool.map(lambda _: base_file(base, shared, "sif", DOWNLOADS, extras), range(4)))
    assert (len(writes), {each.name for each in shared.iterdir()}) == (1, {file.name, ".rayflake-busy.partial"})
    script = "test -d /job/run && read text </kept/a && echo $text"
    assert tool("apptainer", "exec", "--userns", file, "sh", "-c", script) == "new\n"
    assert base_file(Base("another key", base.parts), shared, "sif", DOWNLOADS, extras) == file
    assert base_file(Base("key", base.parts[1:]), shared, "sif", DOWNLOADS, extras) != file
    assert base_file(base, shared, "sif", DOWNLOADS) != file


def _files_in(root):
    def content(path):
        return path.readlink() if path.is_symlink() else path.is_file() and hash(path.read_bytes())

    return {f"/{path.relative_to(root)}": (path.lstat().st_mode, content(path)) for path in root.rglob("*")}


@pytest.mark.slow
def test_a_project_with_a_step_has_the_files_that_podman_sees(tmp_path):
    step = (
        '[[tool.rayflake.step]]\nname = "trim"\nrun = "rm -r /usr/share/terminfo /etc/shells && echo a >/etc/services"'
    )
    project, sif, sqsh = small_project(tmp_path / "project", step), tmp_path / "a.sif", tmp_path / "a.sqsh"
    printed = rayflake("build", project, f"--to=sif:{sif}", f"--to=sqsh:{sqsh}", "--env=COMMIT=abc", timeout=1800)
    oci = last_layout(project)
    assert [line.partition("@")[2] for line in printed.stdout.split()] == [manifest_digest(oci)] * 2
    script = "import os, markupsafe; print(os.environ['COMMIT'], os.getcwd())"
    assert tool("apptainer", "exec", "--userns", "--pwd=/workspace", sif, "uv", "run", "python", "-c", script) == (
        "abc /workspace\n"
    )
    tool("unsquashfs", "-d", tmp_path / "root", sqsh)
    ours = _files_in(tmp_path / "root")
    shutil.rmtree(tmp_path / "root")
    image = load(oci, "localhost/rayflake-test:one-file")
    try:
        podmans = _files_in(Path(podman("image", "mount", image).stdout.strip()))
    finally:
        podman("image", "unmount", image)
        podman("rmi", image)
    added = {"environment", "fstab", "hostname", "hosts", "machine-id", "rc", "rc.local", "resolv.conf"}
    assert {path for path, _ in ours.items() ^ podmans.items()} == {f"/etc/{name}" for name in added}
    assert "/usr/share/terminfo" not in ours
