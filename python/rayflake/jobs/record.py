"""What is known of a job from the moment that it is submitted. Later releases must open it: only add fields."""

from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec import structs

from rayflake.documents import BadDocument, decode
from rayflake.jobs.report import Report

# In a RayJob's annotations, and in the metadata that Ray keeps of a job.
RECORD_KEY = "rayflake/record"
# Ray hands the metadata to the driver in one variable, and the kernel limits each to 128 KiB.
_LARGEST_SHARED = 48 * 2**10


class Place(msgspec.Struct, frozen=True):
    """With no cluster, address or `slurm`, it means a RayJob. No token is ever kept."""

    context: str | None = None
    namespace: str | None = None
    cluster: str | None = None
    address: str | None = None
    # The user's folder on a Slurm cluster's shared disk.
    slurm: str | None = None

    @property
    def is_running_cluster(self) -> bool:
        return bool(self.cluster or self.address)

    @property
    def is_in_kubernetes(self) -> bool:
        return not (self.address or self.slurm)

    def __str__(self) -> str:
        if self.slurm:
            return "Slurm"
        return self.address or "/".join(filter(None, [self.namespace, self.cluster]))


class Record(msgspec.Struct, frozen=True):
    place: Place
    # A stored record has one once the job has ended.
    report: Report | None = None
    has_whole_log: bool = False
    # As its place knows it.
    name: str = ""
    # What this machine calls it, since a later job took the name.
    kept_as: str | None = None
    project: str | None = None
    user: str | None = None
    # A shell command that starts at the top of the code.
    command: str | None = None
    # [tool.rayflake.manifest] with the flags laid over it, and with the content of each file in place of its name.
    settings: dict[str, Any] | None = None
    variant: str | None = None
    kind: str | None = None
    image: str | None = None
    is_pushed: bool = True
    commit: str | None = None
    submitted: datetime | None = None
    ended: datetime | None = None
    # Where the job's outputs are.
    output: str | None = None
    rerun_of: str | None = None

    @property
    def title(self) -> str:
        """What the user types."""
        return self.kept_as or self.name

    @property
    def age_key(self) -> float:
        return self.submitted.timestamp() if self.submitted else 0

    def is_same_job(self, listed: "Record") -> bool:
        if self.command is None:
            # The first release's record, whose time is only its file's.
            return (self.name, self.place) == (listed.name, listed.place)
        return self.submitted == listed.submitted

    def ended_with(self, report: Report, when: datetime | None) -> "Record":
        image, commit = self.image or report.image, self.commit or report.commit
        return structs.replace(self, report=report, ended=self.ended or when, image=image, commit=commit)

    def shared(self) -> str:
        """The copy that goes with the job, so that a colleague can list it and run it again."""
        record = structs.replace(self, place=Place())
        if len(content := msgspec.json.encode(record)) > _LARGEST_SHARED:
            content = msgspec.json.encode(structs.replace(record, settings=None, command=str(self.command)[:1000]))
        return content.decode()


def now() -> datetime:
    return datetime.now(UTC)


def record_from(shared: str | None, seen: Record) -> Record:
    """Of a job that a cluster lists. `seen` is what the cluster itself says, which is all for a job of another tool."""
    try:
        record = decode((shared or "").encode(), Record)
    except BadDocument:
        return seen
    return structs.replace(record, place=seen.place, name=seen.name, kept_as=None, report=seen.report, ended=seen.ended)
