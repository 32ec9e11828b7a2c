"""What `submit`, `status`, `logs` and `stop` need of a job, wherever it runs."""

import json
import re
from typing import Protocol

from rayflake.jobs.console import Log
from rayflake.jobs.report import Report
from rayflake_core.errors import UserError

# In a RayJob's annotations, and in the metadata that Ray keeps of a job.
IMAGE_KEY, COMMIT_KEY = "rayflake/image", "rayflake/commit"
HANG_COMMAND = "rayflake doctor --hang --json"

_RAYS_OPENING = re.compile(rb"Running entrypoint for job \S+: ")
_RAYS_NOTICE = re.compile(rb"\S+ \S+\s+INFO job_manager\.py:\d+ -- Runtime env is setting up\.")


class Unreachable(UserError):
    """The cluster gave no answer, which may pass."""


class Gone(UserError):
    """The cluster answered, and has no such thing."""


class NeverRan(Gone):
    """The job has not had a cluster."""


class NameTaken(UserError):
    """The cluster's job of that name is not the one on record."""


class Job(Protocol):
    def report(self) -> Report: ...

    def read_log(self, log: Log) -> None:
        """As far as it goes now."""

    def follow(self, log: Log, *, may_end_it: bool) -> Report:
        """Until the job has ended, through any loss of the connection."""

    def stop(self) -> None: ...

    def hang(self) -> dict[str, object]:
        """What the doctor says of it."""


def verdict_in(output: bytes) -> dict[str, object]:
    """Of HANG_COMMAND, among whatever Ray printed."""
    if found := re.search(rb"(?ms)^\{$.*^\}$", output):
        return dict(json.loads(found[0]))
    raise UserError(output.decode(errors="replace").strip().rpartition("\n")[2].removeprefix("rayflake: "))


def opens_the_log(line: bytes) -> bool:
    return _RAYS_OPENING.match(line) is not None


def is_rays_own(line: bytes) -> bool:
    """The lines that Ray puts before a job's."""
    return opens_the_log(line) or _RAYS_NOTICE.match(line) is not None
