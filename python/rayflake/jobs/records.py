"""What this machine keeps of each job that it submitted: a folder with its record and its log."""

from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import msgspec
from msgspec import structs

from rayflake.documents import BadDocument, decode
from rayflake.files import state_home, write_atomically
from rayflake.jobs.record import Record
from rayflake.jobs.report import Reason, Report

_FILE = "job.json"


def folder_of(title: str) -> Path:
    return state_home() / "jobs" / title


def log_file(title: str) -> Path:
    return folder_of(title) / "log"


def record_of(title: str) -> Record | None:
    file = folder_of(title) / _FILE
    try:
        record = decode(file.read_bytes(), Record)
        if record.name:
            return record
        # The first release kept the place and the report alone.
        written = datetime.fromtimestamp(file.stat().st_mtime, UTC)
    except (OSError, BadDocument):
        return None
    record = structs.replace(record, name=title, submitted=written)
    return record.ended_with(record.report, written) if record.report else record


def kept_records(pattern: str = "*") -> list[Record]:
    """Newest first."""
    records = (record_of(folder.name) for folder in folder_of("").glob(pattern))
    return sorted(filter(None, records), key=lambda record: record.age_key, reverse=True)


def as_kept(record: Record) -> Record | None:
    """This machine's record of that very job, under whichever name it has by now."""
    namesakes = (*filter(None, [record_of(record.title)]), *kept_records(f"{record.name}.*"))
    return next((each for each in namesakes if each.submitted == record.submitted), None)


def _write(record: Record) -> None:
    # A log may hold anything that a job prints.
    folder_of(record.title).mkdir(mode=0o700, parents=True, exist_ok=True)
    write_atomically(folder_of(record.title) / _FILE, msgspec.json.encode(record))


def keep_record(record: Record) -> None:
    """Of a job that this machine submitted. Any other is left to its cluster."""
    # A home that cannot be written is no reason not to run.
    with suppress(OSError):
        if kept := as_kept(record):
            _write(structs.replace(record, name=kept.name, kept_as=kept.kept_as))


def report_of_lost(record: Record) -> Report:
    reason = Reason("deleted", "The cluster no longer has it")
    return Report(record.name, "stopped", record.image, record.commit, reasons=(reason,))


def set_aside(earlier: Record, later: Record) -> str:
    """Returns what this machine calls the earlier job from now on."""
    # No name that `submit` takes has a dot.
    free = (each for number in count(1) if not folder_of(each := f"{earlier.name}.{number}").exists())
    folder_of(earlier.title).rename(folder_of(title := earlier.kept_as or next(free)))
    if earlier.place == later.place:
        # Its name there now means the later job.
        earlier = structs.replace(earlier, name=title)
        earlier = earlier.ended_with(structs.replace(earlier.report or report_of_lost(earlier), name=title), None)
    _write(structs.replace(earlier, kept_as=title))
    return title


def start_record(record: Record) -> None:
    with suppress(OSError):
        if earlier := record_of(record.name):
            set_aside(earlier, record)
        log_file(record.name).unlink(missing_ok=True)
        _write(record)
