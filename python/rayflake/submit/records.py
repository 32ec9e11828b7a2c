"""What this machine keeps of each job that it submitted: where it runs, its log, and its last report."""

from contextlib import suppress
from pathlib import Path

import msgspec

from rayflake.documents import BadDocument, decode
from rayflake.files import state_home, write_atomically
from rayflake.submit.report import Report


class Place(msgspec.Struct, frozen=True):
    """Neither a cluster nor an address means a RayJob. No token is ever kept."""

    context: str | None = None
    namespace: str | None = None
    cluster: str | None = None
    address: str | None = None

    @property
    def is_running_cluster(self) -> bool:
        return bool(self.cluster or self.address)


class Record(msgspec.Struct, frozen=True):
    place: Place
    # Once the job has ended.
    report: Report | None = None
    has_whole_log: bool = False


def _folder(name: str) -> Path:
    return state_home() / "jobs" / name


def log_file(name: str) -> Path:
    return _folder(name) / "log"


def keep_record(name: str, record: Record) -> None:
    # A home that cannot be written is no reason not to run.
    with suppress(OSError):
        # A log may hold anything that a job prints.
        _folder(name).mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(_folder(name) / "job.json", msgspec.json.encode(record))


def start_record(name: str, place: Place) -> None:
    with suppress(OSError):
        log_file(name).unlink()
    keep_record(name, Record(place))


def record_of(name: str) -> Record | None:
    try:
        return decode((_folder(name) / "job.json").read_bytes(), Record)
    except (OSError, BadDocument):
        return None
