"""A Slurm cluster, as seen from a login node."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from rayflake.jobs.record import Place, Record
from rayflake.jobs.slurm.commands import Queued, queue
from rayflake.jobs.slurm.folders import JobFolder, SharedFolder
from rayflake.jobs.slurm.job import SlurmJob, report_of, was_submitted

if TYPE_CHECKING:
    from rayflake.jobs.request import Request


class Slurm:
    def __init__(self, place: Place) -> None:
        self._place, self._shared = place, SharedFolder(Path(str(place.slurm)))

    def start(self, request: "Request") -> Record:
        # Imported late: it loads the build, which `status` has no use for.
        from rayflake.jobs.slurm.start import start_job

        return start_job(request, self._place)

    def job(self, name: str) -> SlurmJob:
        return SlurmJob(self._shared.job(name))

    def _record_in(self, folder: JobFolder, queued: Queued | None) -> Record:
        report, last = report_of(folder, queued), folder.last_try()
        ended = datetime.fromtimestamp(last.stat().st_mtime, UTC) if last and report.has_ended else None
        return structs.replace(folder.record(), place=self._place, report=report, ended=ended)

    def record_of(self, name: str) -> Record:
        return self._record_in((job := self.job(name)).folder, job.queued())

    def records(self) -> list[Record]:
        folders, rows = self._shared.jobs(), queue()
        submitted = (each for each in folders if was_submitted(each, rows.get(each.path)))
        return [self._record_in(each, rows.get(each.path)) for each in submitted]
