"""A place that runs jobs. Each kind has a folder here, and places.py chooses among them."""

from typing import TYPE_CHECKING, Protocol

from rayflake.jobs.job import Job
from rayflake.jobs.record import Record

if TYPE_CHECKING:
    from rayflake.jobs.request import Request


class Runner(Protocol):
    def start(self, request: "Request") -> Record:
        """Gets the image there, and hands over the job with its record. It refuses a name that is in use."""

    def job(self, name: str) -> Job:
        """To look at it, read its log, enter it or stop it."""

    def record_of(self, name: str) -> Record:
        """Whoever submitted it. Its report has the state of now, and not all the reasons."""

    def records(self) -> list[Record]:
        """Of all the jobs that it has."""
