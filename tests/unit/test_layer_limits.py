"""What a layer cannot hold is an error, whatever brings it."""

import tarfile

import pytest

from rayflake_core.errors import BuildError
from rayflake_core.layers.tar import Entry
from rayflake_make.archives import Archive, unpacked_entries
from rayflake_make.conda.unpack import Conda, conda_entries
from rayflake_make.contents import Contents
from rayflake_make.spill import Spill


@pytest.mark.parametrize("name", ["bin/.wh.jq", "bin/.wh..wh..opq", ".wh.share/a"])
def test_a_package_cannot_delete_a_file_by_a_name(name):
    with pytest.raises(BuildError, match=f"/usr/{name}, of tool, has a name that starts with `.wh.`.*`leave-out`"):
        Contents().add({f"/usr/{name}": Entry(b"")}, "pypi:tool")


def test_a_name_that_only_holds_those_letters_goes_in():
    entries = dict.fromkeys(["/usr/.wheel", "/usr/a.wh.b"], Entry(b""))
    assert Contents().add(entries, "pypi:tool").entries == entries


def test_a_fifo_in_a_package_is_refused(tmp_path):
    with tarfile.open(archive := tmp_path / "tool.tar.bz2", "w:bz2") as tar:
        (pipe := tarfile.TarInfo("pipe")).type = tarfile.FIFOTYPE
        tar.addfile(pipe)
    with pytest.raises(BuildError, match="/usr/pipe, of tool, is a fifo"):
        conda_entries(Conda("tool", "1", "0", "noarch", archive.name, "", None), archive, "/usr", Spill(tmp_path))


@pytest.mark.parametrize(("kind", "words"), [(tarfile.FIFOTYPE, "a fifo"), (tarfile.BLKTYPE, "a device")])
def test_a_special_file_in_an_archive_is_not_dropped_silently(kind, words, tmp_path):
    with tarfile.open(tmp_path / "a.tar", "w") as tar:
        tar.addfile(tarfile.TarInfo("plain"))
        (special := tarfile.TarInfo("special")).type = kind
        tar.addfile(special)
    with pytest.raises(BuildError, match=f"in the archive for /opt, special is {words}"):
        unpacked_entries(Archive("", "/opt", 0), tmp_path / "a.tar", {}, Spill(tmp_path))
