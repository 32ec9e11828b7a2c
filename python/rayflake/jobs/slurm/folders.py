"""A user's folder on the disk that the nodes share: the bases, the code, and each job's files and results."""

import fcntl
import getpass
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec

from rayflake.deploy.slurm_values import plain_path
from rayflake.documents import BadDocument, decode
from rayflake.files import state_home
from rayflake.jobs.job import Gone
from rayflake.jobs.record import Record

_Document = TypeVar("_Document")


class StagedImage(msgspec.Struct, frozen=True):
    """All that a rerun needs of a job's image. Later releases must open it: only add fields."""

    reference: str
    kind: str
    runtime: str
    # The names of files among the bases and in the store of code.
    base: str
    code: list[str]
    # What the project's own packages have outside /workspace. The job's folder has each below `root`.
    installed: list[str]
    variables: dict[str, str]


def users_folder(setting: str | None) -> Path:
    """A team shares the setting, and no two users can share a job's files."""
    folder = Path(setting, getpass.getuser()) if setting else state_home() / "slurm"
    return Path(plain_path("the `folder` of [tool.rayflake.slurm],", str(folder.resolve())))


@dataclass(frozen=True)
class JobFolder:
    path: Path

    @property
    def log(self) -> Path:
        return self.path / "log"

    @property
    def script(self) -> Path:
        return self.path / "job.sbatch"

    def _read(self, name: str, kind: type[_Document]) -> _Document:
        try:
            return decode((self.path / name).read_bytes(), kind)
        except (FileNotFoundError, BadDocument):
            raise Gone(f"{self.path.parent} has no job {self.path.name}.") from None

    def record(self) -> Record:
        return self._read("record.json", Record)

    def image(self) -> StagedImage:
        return self._read("image.json", StagedImage)

    def last_try(self) -> Path | None:
        """Each is named by Slurm's id and the number of restarts."""
        tries = (self.path / "tries").glob("[0-9]*.[0-9]*")
        return max(tries, key=lambda each: tuple(map(int, each.name.split("."))), default=None)

    def notes(self) -> dict[str, Path]:
        """What the nodes have written in the last try."""
        return {each.name: each for each in sorted(last.iterdir())} if (last := self.last_try()) else {}


@dataclass(frozen=True)
class SharedFolder:
    path: Path

    @property
    def bases(self) -> Path:
        return self.path / "bases"

    @property
    def code(self) -> Path:
        return self.path / "code"

    @property
    def outputs(self) -> Path:
        return self.path / "outputs"

    def job(self, name: str) -> JobFolder:
        return JobFolder(self.path / "jobs" / name)

    def jobs(self) -> list[JobFolder]:
        return [JobFolder(file.parent) for file in sorted(self.path.glob("jobs/*/record.json"))]

    @contextmanager
    def held(self, *, alone: bool = False) -> Iterator[None]:
        """Until Slurm has a job, only this keeps `clean` from its files."""
        for folder in (self.bases, self.code, self.path / "jobs"):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self.path / "lock").open("a+") as lock:
            # Lustre may be mounted with no locks.
            with suppress(OSError):
                fcntl.flock(lock, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
            yield
