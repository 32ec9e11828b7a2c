"""A Ray cluster that is up, which runs any number of jobs."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING

from rayflake.jobs.job import Job
from rayflake.jobs.ray_api.client import JobInfo, RayApi
from rayflake.jobs.ray_api.job import ApiJob, report_of
from rayflake.jobs.record import RECORD_KEY, Place, Record, record_from

if TYPE_CHECKING:
    from rayflake.jobs.request import Request


def _time_of(milliseconds: int | None) -> datetime | None:
    return datetime.fromtimestamp(milliseconds / 1000, UTC) if milliseconds else None


class RunningCluster:
    def __init__(self, place: Place, api: RayApi) -> None:
        self._place, self._api = place, api

    def start(self, request: "Request") -> Record:
        # Imported late: it loads the build, which `status` has no use for.
        from rayflake.jobs.ray_api.start import start_job

        return start_job(request, self._place, self._api)

    def job(self, name: str) -> Job:
        return ApiJob(self._api, name)

    def _record_in(self, name: str, info: JobInfo) -> Record:
        report = report_of(name, info)
        seen = Record(
            self._place,
            report,
            name=name,
            command=info.entrypoint,
            image=report.image,
            commit=report.commit,
            submitted=_time_of(info.start_time),
            ended=_time_of(info.end_time),
        )
        return record_from((info.metadata or {}).get(RECORD_KEY), seen)

    def record_of(self, name: str) -> Record:
        return self._record_in(name, self._api.job(name))

    def records(self) -> list[Record]:
        # A driver that joined by itself, as a notebook does, has no name.
        return [self._record_in(info.submission_id, info) for info in self._api.jobs() if info.submission_id]
