"""Writing to a path that the user named, such as that of `--sbom`."""

import os
import stat
import sys

import pytest

from rayflake.files import write_atomically
from support.nix import ROOT
from support.process import run


@pytest.mark.parametrize("name", ["fifo", "link"])
def test_a_fifo_gets_the_content_and_stays(tmp_path, name):
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "link").symlink_to("fifo")
    with os.fdopen(os.open(tmp_path / "fifo", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_atomically(tmp_path / name, b"sbom")
        assert reader.read() == b"sbom"
    assert (tmp_path / "fifo").is_fifo()


def test_a_device_stays(tmp_path):
    try:
        os.mknod(tmp_path / "null", stat.S_IFCHR | 0o666, os.makedev(1, 3))
        (tmp_path / "null").read_bytes()
    except PermissionError:
        pytest.skip("only root can make a device")
    write_atomically(tmp_path / "null", b"sbom")
    assert (tmp_path / "null").is_char_device()


@pytest.mark.parametrize("name", ["/proc/self/fd/1", "link"])
@pytest.mark.parametrize("redirection", [">>log", "| cat >>log"])
def test_an_open_descriptor_keeps_what_else_is_written_to_it(tmp_path, name, redirection):
    # As /dev/stdout is.
    (tmp_path / "link").symlink_to("/proc/self/fd/1")
    program = f"from rayflake.files import *; print('b'); write_atomically(Path('{name}'), b'c\\n'); print('d')"
    script = f'echo a >log; "$0" -c "$1" {redirection}'
    run("bash", "-ec", script, sys.executable, program, cwd=tmp_path, env=os.environ | {"PYTHONPATH": f"{ROOT}/python"})
    assert (tmp_path / "log").read_text().split() == ["a", "b", "c", "d"]


def test_a_file_keeps_its_links_its_mode_and_its_owner(tmp_path):
    file = tmp_path / ("n" * 255)
    file.write_text("old")
    file.chmod(0o600)
    if os.geteuid() == 0:
        os.chown(file, 4242, 4242)
    (tmp_path / "link").symlink_to(file)
    before = file.stat()
    write_atomically(tmp_path / "link", b"new")
    after = file.stat()
    assert (file.read_text(), after.st_mode, after.st_uid) == ("new", before.st_mode, before.st_uid)
    assert sorted(tmp_path.iterdir()) == [tmp_path / "link", file]


@pytest.mark.parametrize("name", ["folder", "absent/sbom.json", "loop"])
def test_an_error_names_the_users_path(tmp_path, name):
    (tmp_path / "folder").mkdir()
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(OSError) as raised:
        write_atomically(tmp_path / name, b"sbom")
    assert raised.value.filename == str(tmp_path / name)
