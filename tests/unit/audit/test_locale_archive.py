import io
import json
import struct
import tarfile

import pytest

from rayflake_builders.conda.link import Downloaded, link_packages
from rayflake_core.errors import BuildError
from rayflake_make.conda.locale_archive import locale_in


def archive_of(*locales):
    """An archive in glibc's format, where category N of a locale holds "LOCALE N" and the last comes first."""
    strings_at = 56 + 12 * (len(locales) + 1)
    records_at = strings_at + 32 * len(locales)
    data_at = records_at + 108 * len(locales)
    names, strings, records, data = bytes(12), b"", b"", b""
    for locale in locales:
        names += struct.pack("<III", 1, strings_at + len(strings), records_at + len(records))
        strings += locale.encode().ljust(32, b"\0")
        places = b""
        for category in reversed(range(13)):
            content = f"{locale} {category}".encode()
            places = struct.pack("<II", data_at + len(data), len(content)) + places
            data += content + bytes(3)
        records += struct.pack("<I", 1) + places
    count = len(locales)
    tables = (56, count, count + 1, strings_at, len(strings), len(strings), records_at, count, count, 0, 0, 0)
    return struct.pack("<14I", 0xDE020109, 0, *tables) + names + strings + records + data


def test_a_package_gives_the_locale_in_place_of_its_archive(tmp_path):
    members = {
        "info/paths.json": b'{"paths": []}',
        "lib64/locale/locale-archive": archive_of("en_US.utf8@other", "de_DE.utf8", "en_US.utf8"),
    }
    with tarfile.open(tmp_path / "sysroot.tar.bz2", "w:bz2") as tar:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    package = dict.fromkeys(("name", "version", "build", "subdir", "sha256", "license"), "x")
    link_packages(
        [Downloaded(**package, file="x.tar.bz2", archive=tmp_path / "sysroot.tar.bz2")], tmp_path / "usr", "/usr"
    )

    [locale] = (tmp_path / "usr/lib64/locale").iterdir()
    assert (locale / "LC_CTYPE").read_text() == "en_US.utf8 0"
    assert (locale / "LC_MESSAGES/SYS_LC_MESSAGES").read_text() == "en_US.utf8 5"
    assert (locale / "LC_PAPER").read_text() == "en_US.utf8 7"
    recorded = json.loads((tmp_path / "usr/conda-meta/x-x-x.json").read_text())["files"]
    assert len(recorded) == 12
    assert "lib64/locale/en_US.utf8/LC_TIME" in recorded


def test_an_archive_without_the_locale_gives_nothing():
    assert locale_in(io.BytesIO(archive_of("de_DE.utf8"))) == {}


@pytest.mark.parametrize("content", [b"", bytes(100), archive_of("en_US.utf8")[:-20]], ids=["empty", "other", "short"])
def test_a_bad_archive_is_refused(content):
    with pytest.raises(BuildError, match="locale-archive"):
        locale_in(io.BytesIO(content))
