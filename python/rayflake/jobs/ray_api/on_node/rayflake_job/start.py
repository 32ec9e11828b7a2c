"""The first thing that a job's worker does on a node: it gets the job's folder ready, and starts again inside it."""

import fcntl
import hashlib
import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path
from typing import NoReturn, TypedDict

from . import JOB_VARIABLE, LIBRARY, WORKSPACE
from .copies import clear, fill, is_filled

SECRETS = "variables.json"
_DOWNLOAD = """
import pathlib, sys
from ray._raylet import GcsClient
pathlib.Path(sys.argv[3]).write_bytes(GcsClient(address=sys.argv[1]).internal_kv_get(sys.argv[2].encode(), None))
"""


class Job(TypedDict):
    # The same on every node, since Ray hands the driver's paths to its workers.
    folder: str
    # The digests of the lists of contents that the project was compared with.
    images: list[str]
    # The names of what was shipped.
    code: str
    wheels: list[str]
    secrets: str | None
    # The digests of the cluster's wheels that the project no longer has.
    removed: list[str]


def _guard(job: Job) -> None:
    """A node may join after the job was submitted."""
    if hashlib.sha256(Path("/usr/share/rayflake/makeup.json").read_bytes()).hexdigest() not in job["images"]:
        raise OSError("it has another image than the one that this job was compared with. Submit the job again.")


def library_in(jobs: Path) -> Path:
    """Compiles it once for a node, with the compiler that every image has."""
    jobs.mkdir(parents=True, exist_ok=True)
    if os.statvfs(jobs).f_flag & os.ST_NOEXEC:
        raise OSError(f"{jobs} is mounted with `noexec`. Give Ray a temporary folder that programs may run from.")
    source = Path(__file__).with_name("redirect.c")
    library = jobs / f"{hashlib.sha256(source.read_bytes()).hexdigest()[:16]}.so"
    if not library.exists():
        draft = library.with_suffix(f".{os.urandom(4).hex()}")
        command = ["/usr/bin/gcc", "-O2", "-shared", "-fPIC", "-pipe", "-o", str(draft), str(source), "-ldl"]
        subprocess.run(command, env={"PATH": "/usr/bin", "TMPDIR": str(jobs)}, check=True)
        draft.replace(library)
    return library


def _unpacked(name: str, folder: Path, context: str) -> Path:
    """Ray has done that, unless a task names py_modules of its own, which replace the job's."""
    if found := re.search(rf'/[^":]*/py_modules_files/{name}', f"{context}:{os.environ.get('PYTHONPATH')}"):
        return Path(found[0])
    if not (own := folder / "downloads" / name).exists():
        own.parent.mkdir(exist_ok=True)
        archive, draft = own.with_suffix(".zip"), own.with_suffix(".draft")
        address = next((word.partition("=")[2] for word in sys.orig_argv if word.startswith("--gcs-address=")), "")
        variables = {key: value for key, value in os.environ.items() if key != JOB_VARIABLE}
        command = [sys.executable, "-I", "-c", _DOWNLOAD, address, f"gcs://{name}.zip", str(archive)]
        if subprocess.run(command, env=variables).returncode:
            raise OSError("Ray does not give out its files.")
        with zipfile.ZipFile(archive) as opened:
            for member in opened.infolist():
                Path(opened.extract(member, draft)).chmod(member.external_attr >> 16)
        archive.unlink()
        draft.rename(own)
    return own


def _link(link: Path, target: Path) -> None:
    link.unlink(missing_ok=True)
    link.symlink_to(target)


def _clear_the_idle(jobs: Path) -> None:
    for folder in filter(is_filled, jobs.iterdir()):
        with (folder / "in-use").open("rb") as users:
            try:
                fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            clear(folder)


def _prepare(job: Job, folder: Path, context: str) -> None:
    (folder / "wheels").mkdir(parents=True, exist_ok=True)
    with (folder.parent / "lock").open("ab") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        # The worker holds this for as long as it lives.
        use = os.open(folder / "in-use", os.O_RDONLY | os.O_CREAT, 0o644)
        os.set_inheritable(use, True)
        fcntl.flock(use, fcntl.LOCK_SH)
        if not (folder / LIBRARY).exists():
            _link(folder / LIBRARY, library_in(folder.parent))
        for name in job["wheels"]:
            if not (folder / "wheels" / name).exists():
                _link(folder / "wheels" / name, _unpacked(name, folder, context))
        if not is_filled(folder):
            _clear_the_idle(folder.parent)
            fill(folder, _unpacked(job["code"], folder, context), job["removed"])
        if job["secrets"]:
            os.environ.update(json.loads((_unpacked(job["secrets"], folder, context) / SECRETS).read_bytes()))


def start_again_in_job(context: str) -> NoReturn:
    found = re.search(rf'"{JOB_VARIABLE}": *"(\w+)"', context)
    job: Job = json.loads(bytes.fromhex(found[1] if found else os.environ[JOB_VARIABLE]))
    folder = Path(job["folder"])
    _guard(job)
    _prepare(job, folder, context)
    if context or Path.cwd() == Path(WORKSPACE):
        os.chdir(f"{folder}{WORKSPACE}")
    os.environ["LD_PRELOAD"] = ":".join(filter(None, [os.environ.get("LD_PRELOAD"), str(folder / LIBRARY)]))
    os.execv(sys.executable, sys.orig_argv)
