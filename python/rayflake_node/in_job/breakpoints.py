"""The processes of this node that wait at a `breakpoint()`. Each has a socket that only its user can reach."""

import json
import os
import socket
import stat
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from rayflake_node.hang import rank_thread
from rayflake_node.in_job import NAME_VARIABLE


class Stop(NamedTuple):
    pid: int
    thread: int
    # A file and a line.
    place: str
    host: str
    # Ray's id of the job, once the process has joined Ray; and the job's name, if it was submitted.
    job: str | None
    job_name: str | None

    @property
    def socket(self) -> Path:
        return _folder() / f"{self.thread}.socket"

    def __str__(self) -> str:
        attach = f"rayflake debug {self.thread}"
        how = f"`rayflake shell {self.job_name} --worker {self.host} -- {attach}`" if self.job_name else None
        return (
            f"breakpoint() has stopped process {self.pid} on {self.host}, at {self.place}. "
            f"To debug it, run {how or f'`{attach}` there'}."
        )


def _folder() -> Path:
    """Beside that of the ranks, which is writable even where the root is not, and under Slurm is the job's own."""
    return Path(rank_thread.folder()).with_name(f"rayflake-breakpoints-{os.geteuid()}")


def _rays_job() -> str | None:
    ray = sys.modules.get("ray")
    return ray.get_runtime_context().get_job_id() if ray and ray.is_initialized() else None


@contextmanager
def listening(place: str) -> Iterator[tuple[Stop, socket.socket]]:
    _folder().mkdir(mode=0o700, exist_ok=True)
    found = _folder().lstat()
    if found.st_uid != os.geteuid() or found.st_mode != stat.S_IFDIR | 0o700:
        raise PermissionError(f"others can reach {_folder()}, so no debugger listens there. Delete it.")
    name = os.environ.get(NAME_VARIABLE)
    stop = Stop(os.getpid(), threading.get_native_id(), place, socket.gethostname(), _rays_job(), name)
    card = stop.socket.with_suffix(".json")
    stop.socket.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            listener.bind(str(stop.socket))
            listener.listen(1)
            card.write_text(json.dumps(stop))
            yield stop, listener
        finally:
            card.unlink(missing_ok=True)
            stop.socket.unlink(missing_ok=True)


def stops_here(_: object = None) -> list[Stop]:
    stops = []
    for card in sorted(_folder().glob("*.json")):
        with suppress(OSError, ValueError):
            stops.append(Stop(*json.loads(card.read_bytes())))
    # One that was killed has left its card.
    return [stop for stop in stops if Path(f"/proc/{stop.pid}/task/{stop.thread}").exists()]
