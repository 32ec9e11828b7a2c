"""What a layer cannot hold is an error, whatever brings it."""

import os
import tarfile

import pytest

from rayflake_builders.image.archives import unpacked_entries
from rayflake_core.errors import BuildError
from rayflake_core.layers.contents import Contents
from support.projects import write_files


@pytest.mark.parametrize("name", ["bin/.wh.jq", "bin/.wh..wh..opq", ".wh.share/a"])
def test_a_package_cannot_delete_a_file_by_a_name(name, tmp_path):
    with pytest.raises(BuildError, match=f"/usr/{name}, of tool, has a name that starts with `.wh.`.*`leave-out`"):
        Contents().add_tree(write_files(tmp_path, {name: ""}), "/usr", "pypi:tool")


def test_a_name_that_only_holds_those_letters_goes_in(tmp_path):
    (contents := Contents()).add_tree(write_files(tmp_path, {"a.wh.b": "", ".wheel": ""}), "/usr", "pypi:tool")
    assert list(contents.entries) == ["/usr/.wheel", "/usr/a.wh.b"]


def test_a_fifo_in_a_package_is_refused_and_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(BuildError, match="/usr/pipe, of tool, is a fifo"):
        Contents().add_tree(tmp_path, "/usr", "conda:tool")


@pytest.mark.parametrize(("kind", "words"), [(tarfile.FIFOTYPE, "a fifo"), (tarfile.BLKTYPE, "a device")])
def test_a_special_file_in_an_archive_is_not_dropped_silently(kind, words, tmp_path):
    with tarfile.open(tmp_path / "a.tar", "w") as tar:
        tar.addfile(tarfile.TarInfo("plain"))
        (special := tarfile.TarInfo("special")).type = kind
        tar.addfile(special)
    spec = {"source": tmp_path / "a.tar", "target": "/opt", "strip": 0, "links": {}, "ownFiles": []}
    with pytest.raises(BuildError, match=f"in the archive for /opt, special is {words}"):
        unpacked_entries(spec, tmp_path / "scratch")
