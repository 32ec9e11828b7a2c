"""A job's own copy of the code on one node. It lies in the job's folder as the code layer does in the image's root."""

import csv
import hashlib
import json
import os
import re
import shutil
import sysconfig
import tarfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from . import WORKSPACE

# In what is shipped: the code layer, and the files that the layers below it have in /workspace.
LAYER, FROM_BASE = "layer.tar", "from-base.json"
# In a job's folder: the files that were put there for it. It is written last.
_COPIED = "copied.json"
_SYSTEM = Path(sysconfig.get_path("purelib", "posix_prefix", {"base": "/usr"}))
_NAMES_WORKSPACE = re.compile(rb"(?<![\w./-])" + WORKSPACE.encode() + rb"(?![\w.-])")


def _installed_by_the_clusters_code() -> Iterator[str]:
    yield str(_SYSTEM / "workspace.pth")
    for origin in _SYSTEM.glob("*.dist-info/direct_url.json"):
        if f"{json.loads(origin.read_bytes())['url']}/".startswith(f"file://{WORKSPACE}/"):
            rows = csv.reader(origin.with_name("RECORD").read_text().splitlines())
            paths = (os.path.normpath(_SYSTEM / row[0]) for row in rows if row)
            # Python would still list the folder, and stumble over one that is empty.
            yield from (path for path in paths if not path.startswith(f"{origin.parent}/"))


def _ways_into(wheels: tuple[str, ...]) -> Iterator[str]:
    """Of a package, only its folder and what makes it one: each path here costs the job at every call."""
    for record in _SYSTEM.glob("*.dist-info/RECORD") if wheels else ():
        if hashlib.sha256(content := record.read_bytes()).hexdigest().startswith(wheels):
            rows = csv.reader(content.decode().splitlines())
            files = [Path(os.path.normpath(_SYSTEM / row[0])) for row in rows if row]
            packages = {file.parent for file in files if file.name == "__init__.py"}
            for path in (record.parent, *packages, *files):
                if packages.isdisjoint((path.parent if path.name == "__init__.py" else path).parents):
                    yield str(path)
            # PATH also leads to /usr/bin through links such as /bin.
            links = [each for each in os.get_exec_path() if os.path.realpath(each) == "/usr/bin"]
            yield from (f"{link}/{file.name}" for file in files if file.parent == Path("/usr/bin") for link in links)


def _volumes_below_workspace() -> list[Path]:
    def unescaped(field: bytes) -> str:
        return os.fsdecode(re.sub(rb"\\(\d{3})", lambda code: bytes([int(code[1], 8)]), field))

    places = {Path(unescaped(line.split()[4])) for line in Path("/proc/self/mountinfo").read_bytes().splitlines()}
    below = {place for place in places if Path(WORKSPACE) in place.parents}
    return [place for place in below if below.isdisjoint(place.parents)]


def _unpack(layer: tarfile.TarFile, member: tarfile.TarInfo, folder: Path, target: Path) -> None:
    path = Path("/", member.name)
    target.unlink(missing_ok=True)
    if member.issym():
        leads_to_code = Path(member.linkname).is_relative_to(WORKSPACE)
        target.symlink_to(f"{folder}{member.linkname}" if leads_to_code else member.linkname)
    elif stream := layer.extractfile(member):
        content = stream.read()
        # An editable install names its folders here. A module's path is to lie below the current folder.
        if path.parent == _SYSTEM and path.suffix in (".pth", ".py"):
            content = _NAMES_WORKSPACE.sub(lambda found: bytes(folder) + found[0], content)
        target.write_bytes(content)
        target.chmod(member.mode)


def is_filled(folder: Path) -> bool:
    return (folder / _COPIED).exists()


def fill(folder: Path, shipped: Path, removed_wheels: list[str]) -> None:
    """What the job has written there already stays."""
    copied, installed, volumes = [], set(_installed_by_the_clusters_code()), _volumes_below_workspace()
    # The job's folder has none of these, so they are gone for the job.
    installed.update(_ways_into(tuple(removed_wheels)))

    def lacks(name: str) -> bool:
        """Also makes the folder for it."""
        if os.path.lexists(folder / name) or any(map(Path("/", name).is_relative_to, volumes)):
            return False
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        return True

    for place in (WORKSPACE, _SYSTEM):
        Path(f"{folder}{place}").mkdir(parents=True, exist_ok=True)
    for volume in volumes:
        (link := Path(f"{folder}{volume}")).parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            link.symlink_to(volume)
    # A worker may be killed at any point, and the next must find no file half written.
    draft = folder / "draft"
    with tarfile.open(shipped / LAYER) as layer:
        for member in (member for member in layer if not member.isdir()):
            if not (path := Path("/", member.name)).is_relative_to(WORKSPACE) and not path.is_relative_to(_SYSTEM):
                installed.add(str(path))
            if lacks(member.name):
                _unpack(layer, member, folder, draft)
                draft.rename(folder / member.name)
                copied.append(member.name)
    for name in filter(lacks, json.loads((shipped / FROM_BASE).read_bytes())):
        draft.unlink(missing_ok=True)
        shutil.copy(Path("/", name), draft, follow_symlinks=False)
        draft.rename(folder / name)
        copied.append(name)
    (folder / "installed").write_bytes(b"\0".join([b"", *map(os.fsencode, sorted(installed)), b""]))
    draft.write_text(json.dumps(copied))
    draft.rename(folder / _COPIED)


def clear(folder: Path) -> None:
    """Frees the disk of all but what the job wrote. `fill` undoes it, should the job come back to this node."""
    record = folder / _COPIED
    names, filled = json.loads(record.read_bytes()), record.stat().st_ctime_ns
    record.unlink()
    for file in map(folder.joinpath, names):
        with suppress(OSError):
            if file.lstat().st_ctime_ns <= filled:
                file.unlink()
    for leftover in {folder / "downloads", *((folder / name).parent / "__pycache__" for name in names)}:
        shutil.rmtree(leftover, ignore_errors=True)
