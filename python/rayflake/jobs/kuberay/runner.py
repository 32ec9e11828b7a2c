"""A namespace with KubeRay, which gives each job a cluster of its own."""

from datetime import datetime
from typing import TYPE_CHECKING

from rayflake.jobs.job import Job
from rayflake.jobs.kuberay.diagnosis import report_of
from rayflake.jobs.kuberay.job import RayJob
from rayflake.jobs.kuberay.kubectl import Kubectl, Object
from rayflake.jobs.kuberay.snapshot import Snapshot
from rayflake.jobs.record import RECORD_KEY, Place, Record, record_from

if TYPE_CHECKING:
    from rayflake.jobs.request import Request


class KubeRay:
    def __init__(self, place: Place, kubectl: Kubectl) -> None:
        self._place, self._kubectl = place, kubectl

    def start(self, request: "Request") -> Record:
        # Imported late: it loads the build, which `status` has no use for.
        from rayflake.jobs.kuberay.start import start_rayjob

        return start_rayjob(request, self._place, self._kubectl)

    def job(self, name: str) -> Job:
        return RayJob(self._kubectl, name)

    def _record_in(self, job: Object) -> Record:
        snapshot = Snapshot(job)
        report, ended = report_of(snapshot), snapshot.status.get("endTime")
        seen = Record(
            self._place,
            report,
            name=report.name,
            command=job["spec"].get("entrypoint"),
            image=report.image,
            commit=report.commit,
            submitted=datetime.fromisoformat(job["metadata"]["creationTimestamp"]),
            ended=datetime.fromisoformat(ended) if ended else None,
        )
        return record_from(snapshot.annotations.get(RECORD_KEY), seen)

    def record_of(self, name: str) -> Record:
        return self._record_in(self._kubectl.get("rayjob", name))

    def records(self) -> list[Record]:
        return list(map(self._record_in, self._kubectl.items("rayjobs")))
