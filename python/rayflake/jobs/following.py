"""Following a job to its end, and keeping its log and its outcome."""

import os
import shutil
from contextlib import suppress
from typing import BinaryIO, cast

from msgspec import structs

from rayflake.jobs.console import Log
from rayflake.jobs.inside.watching import watching
from rayflake.jobs.job import Gone, Unreachable
from rayflake.jobs.outputs.saving import save_after_the_end, save_at_the_end
from rayflake.jobs.places import job_of, runner_at
from rayflake.jobs.record import Record, now
from rayflake.jobs.records import as_kept, keep_record, log_file, report_of_lost
from rayflake.jobs.report import Report
from rayflake.jobs.runner import Runner
from rayflake_core.errors import UserError


def keep_outcome(runner: Runner, record: Record, report: Report) -> None:
    """Unless the record tells as much already. What `list` keeps of a failed job lacks its last lines."""
    kept = as_kept(record) if report.has_ended else None
    if kept and (not kept.report or (report.last_lines and not kept.report.last_lines)):
        with suppress(UserError):
            # Another machine may have given the name to a later job.
            if kept.is_same_job(listed := runner.record_of(record.name)):
                keep_record(kept.ended_with(report, listed.ended))


def follow(runner: Runner, record: Record, stream: BinaryIO | None, *, is_submitter: bool) -> Report:
    """The submitter writes the kept log as it goes. Anyone else may run beside it, and so writes a draft."""
    file = log_file(record.title)
    draft = file if is_submitter else file.with_suffix(f".{os.getpid()}") if as_kept(record) else None
    log = Log(stream, draft)
    try:
        try:
            with watching(job := runner.job(record.name), record, log):
                report = job.follow(log, may_end_it=is_submitter)
        except Gone:
            if not is_submitter:
                raise
            log.is_whole, report = False, report_of_lost(record)
        if not is_submitter:
            keep_outcome(runner, record, report)
        if is_submitter and (kept := as_kept(record)):
            has_whole_log = log.is_whole and log_file(kept.title).exists()
            keep_record(structs.replace(kept, has_whole_log=has_whole_log).ended_with(report, now()))
        elif draft and (kept := as_kept(record)):
            with suppress(OSError):
                # Kubelet keeps only the end of a long log, so a later reader may get less.
                if not file.exists() or draft.stat().st_size >= file.stat().st_size:
                    draft.replace(log_file(kept.title))
                    keep_record(structs.replace(kept, has_whole_log=log.is_whole))
        return report
    finally:
        if draft and draft != file:
            with suppress(OSError):
                draft.unlink() if file.exists() else draft.replace(file)


def _copy_kept_log(record: Record, stream: BinaryIO) -> None:
    with log_file(record.title).open("rb") as copy:
        shutil.copyfileobj(copy, stream)


class _Counting:
    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self.has_written = stream, False

    def write(self, line: bytes) -> None:
        self.has_written = True
        self._stream.write(line)

    def flush(self) -> None:
        self._stream.flush()


def show_log(record: Record, stream: BinaryIO, *, follows: bool) -> Report | None:
    """Returns the report if it `follows`."""
    has_copy = as_kept(record) is not None and log_file(record.title).exists()
    # It is whole, while kubelet keeps only the end of a long log.
    if has_copy and record.report and record.has_whole_log:
        _copy_kept_log(record, stream)
        return record.report if follows else None
    counting = _Counting(stream)
    try:
        with runner_at(record.place) as runner:
            job = job_of(runner, record)
            if not follows:
                job.read_log(Log(cast(BinaryIO, counting)))
                return None
            had_ended = job.report().has_ended
            report = follow(runner, record, cast(BinaryIO, counting), is_submitter=False)
        if had_ended:
            save_after_the_end(record, report)
        elif as_kept(record):
            save_at_the_end(record, report)
        return report
    except (Gone, Unreachable) as error:
        if not has_copy or counting.has_written:
            raise
        _copy_kept_log(record, stream)
        raise UserError(f"{error}\nThat was the log as far as this machine followed it.") from None
