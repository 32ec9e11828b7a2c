import errno
import os
import subprocess
import sys

import pytest

from rayflake.image.local_cache import LocalCache, bound_in_bytes
from rayflake_core.errors import UserError
from support.projects import write_files

_PUT = """
import sys
from pathlib import Path
from rayflake.image.local_cache import LocalCache

def fill(folder):
    (folder / "file").write_text(sys.argv[2] * 1000)
    if sys.argv[3:]:
        print(flush=True)
        input()

LocalCache(Path(sys.argv[1])).put(lambda: sys.argv[2], fill)
print(flush=True)
input()
"""


def putting(folder, name, *stall):
    """Another process, which has put the item, or with `stall` is in the middle of that."""
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", _PUT, folder, name, *stall]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=variables)
    assert process.stdout.readline() == b"\n"
    return process


def test_what_a_killed_build_left_is_no_item_and_is_removed(tmp_path):
    with putting(tmp_path, "a", "stall") as process:
        process.kill()
    cache = LocalCache(tmp_path)
    assert cache.get("a") is None
    cache.put(lambda: "b", lambda folder: None)
    assert list(tmp_path.rglob("file")) == []


def test_two_builds_may_make_one_item(tmp_path):
    with putting(tmp_path, "a", "stall") as slower:
        folder = LocalCache(tmp_path).put(lambda: "a", lambda out: write_files(out, {"file": "first"}) and None)
        slower.communicate(b"\n\n")
    assert (slower.returncode, (folder / "file").read_text()) == (0, "first")


def test_the_bound_takes_the_longest_unused_and_spares_what_a_build_or_a_project_uses(tmp_path, monkeypatch):
    for name in "abcd":
        putting(tmp_path, name).communicate(b"\n")
    cache = LocalCache(tmp_path)
    cache.keep_for(write_files(tmp_path / "project", {"base.json": '{"items": ["a"]}'}) / "base.json")
    with putting(tmp_path, "e") as running:
        for time, name in enumerate("eabcd"):
            os.utime(tmp_path / "items" / name, (time, time))
        for gigabytes, left in (("0.000004", "acde"), ("0.000002", "ae"), ("0", "e")):
            monkeypatch.setenv("RAYFLAKE_CACHE_GB", gigabytes)
            cache.trim()
            assert sorted(cache.names("")) == list(left)
        running.communicate(b"\n")


@pytest.mark.parametrize("damage", ["edited", "removed", "unlisted", "copied"])
def test_an_item_is_checked_when_it_is_read(damage, tmp_path):
    cache = LocalCache(tmp_path)
    file = cache.put(lambda: "a", lambda out: write_files(out, {"file": "sound"}) and None) / "file"
    status = file.stat()
    file.unlink()
    if damage != "removed":
        file.write_text("sounD" if damage == "edited" else "sound")
        os.utime(file, ns=(0, status.st_mtime_ns + 1))
    if damage == "unlisted":
        (tmp_path / "items/a/checks.json").write_text("[")
    assert (cache.get("a") is not None, cache.names("") == ["a"]) == (damage == "copied",) * 2


@pytest.mark.parametrize("text", ["30GB", "-1", "1,5"])
def test_a_bound_that_is_no_number_is_named(text, monkeypatch):
    monkeypatch.setenv("RAYFLAKE_CACHE_GB", text)
    with pytest.raises(UserError, match=r"RAYFLAKE_CACHE_GB.*number of gigabytes"):
        bound_in_bytes()


def test_a_damaged_item_does_not_stand_in_for_one_that_was_just_made(tmp_path):
    def put():
        return LocalCache(tmp_path).put(lambda: "a", lambda out: write_files(out, {"file": "sound"}) and None) / "file"

    put().write_text("damaged")
    assert put().read_text() == "sound"


def test_a_restored_item_stays_though_its_new_stamps_cannot_be_written(tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    cache = LocalCache(tmp_path)
    folder = cache.put(lambda: "a", lambda out: write_files(out, {"file": "sound"}) and None)
    os.utime(folder / "file", (1, 1))
    monkeypatch.setattr("rayflake.image.local_cache.write_atomically", full_disk)
    assert cache.get("a") == folder
