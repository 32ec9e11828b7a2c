"""A job under Slurm: its row in the queue, and the files in its folder."""

import json
import shlex
import time
from contextlib import suppress
from pathlib import Path

from msgspec import structs

from rayflake.jobs.console import Log, Notices
from rayflake.jobs.failure import with_failure
from rayflake.jobs.job import Gone, NeverRan, Unreachable, is_rays_own
from rayflake.jobs.ray_api.client import RayApi, token_from
from rayflake.jobs.ray_api.job import ApiJob
from rayflake.jobs.report import Reason, Report
from rayflake.jobs.slurm.commands import Queued, queue, slurm
from rayflake.jobs.slurm.folders import JobFolder
from rayflake.jobs.slurm.reasons import FORECAST, outcome, why_it_waits

_TAIL = 2**20
# A cluster's users share one controller, so it is asked ever more rarely. The job's own files tell when it ends.
_LONGEST_PAUSE_S = 30
_QUIET_START_S = 3


def _is_noise(line: bytes) -> bool:
    return is_rays_own(line) or line.startswith(b"srun: cluster configuration lacks support for cpu binding")


def _tail_of(file: Path) -> list[str]:
    with suppress(FileNotFoundError), file.open("rb") as log:
        log.seek(max(file.stat().st_size - _TAIL, 0))
        lines = (line for line in log if not _is_noise(line))
        return [line.decode(errors="replace").rstrip("\r\n").rpartition("\r")[2] for line in lines]
    return []


def was_submitted(folder: JobFolder, queued: Queued | None) -> bool:
    """`manifest slurm` writes a folder too."""
    return bool(queued or (folder.path / "submitted").exists() or folder.last_try())


def report_of(folder: JobFolder, queued: Queued | None) -> Report:
    record, notes = folder.record(), folder.notes()
    report = Report(record.name, "running", record.image, record.commit)
    if queued and queued.state in ("RUNNING", "COMPLETING"):
        if "running" in notes:
            return report
        starting = Reason("starting", "It has its nodes, which start the image, the doctor and Ray")
        return structs.replace(report, state="waiting", reasons=(starting,) * (queued.state == "RUNNING"))
    if queued and not queued.has_ended:
        return structs.replace(report, state="waiting", reasons=(why_it_waits(queued),))
    texts = {name: file.read_text(errors="replace") for name, file in notes.items() if not name.startswith(".")}
    state, status, reasons = outcome(queued, texts, log := _tail_of(folder.log))
    return with_failure(structs.replace(report, state=state, exit_code=status, reasons=reasons), log)


class SlurmJob:
    def __init__(self, folder: JobFolder) -> None:
        self.folder, self.name = folder, folder.path.name

    def queued(self) -> Queued | None:
        self.folder.record()
        if not was_submitted(self.folder, queued := queue(self.name).get(self.folder.path)):
            raise NeverRan(
                f"{self.name} was never submitted. `sbatch {shlex.quote(str(self.folder.script))}` does that."
            )
        return queued

    def report(self) -> Report:
        return report_of(self.folder, self.queued())

    def _copy_log(self, log: Log, start: int, *, to_the_end: bool) -> int:
        with suppress(FileNotFoundError), self.folder.log.open("rb") as file:
            file.seek(start)
            for line in file:
                if not (line.endswith(b"\n") or to_the_end):
                    break
                start += len(line)
                if not _is_noise(line):
                    # srun gives each task a terminal, so that nothing waits in a buffer.
                    log.write(line.removesuffix(b"\n").removesuffix(b"\r") + b"\n")
        return start

    def read_log(self, log: Log) -> None:
        self.folder.record()
        self._copy_log(log, 0, to_the_end=True)

    def follow(self, log: Log, *, may_end_it: bool) -> Report:
        notices, begun, asked, position = Notices(), time.monotonic(), -float("inf"), 0
        while True:
            position, waited = self._copy_log(log, position, to_the_end=False), time.monotonic() - begun
            notes = self.folder.notes()
            is_ending = "over" in notes and "retried" not in notes
            if time.monotonic() - asked >= (1 if is_ending else min(1 + waited / 10, _LONGEST_PAUSE_S)):
                asked = time.monotonic()
                try:
                    if (report := self.report()).has_ended:
                        self._copy_log(log, position, to_the_end=True)
                        return report
                    # Slurm's forecast keeps moving, and `status` has it.
                    reasons = (FORECAST.sub("", str(reason)) for reason in report.reasons)
                    notices.now(reasons if waited > _QUIET_START_S else [])
                except Unreachable:
                    notices.now(["Slurm gives no answer. The job goes on; trying again."])
            time.sleep(0.25)

    def stop(self) -> None:
        if queued := self.queued():
            slurm("scancel", queued.id)

    def running(self) -> Queued:
        """Raises Gone unless its Ray is up."""
        if (report := report_of(self.folder, queued := self.queued())).state == "waiting":
            raise NeverRan(f"{self.name} has not started. `rayflake status {self.name}` says what it waits for.")
        if report.has_ended or not queued or "status" in self.folder.notes():
            raise Gone(f"{self.name} has ended, and Slurm has taken its nodes back.")
        return queued

    def api(self) -> RayApi:
        if not (head := self.folder.notes().get("head")):
            raise Gone(f"{self.name} has no Ray now.")
        url, token = json.loads(head.read_text())["dashboard"], self.folder.path / "token"
        # A login node's proxy leads out of the cluster, and must not see the token.
        return RayApi(url, lambda: url, lambda: [token_from(str(token), token.read_bytes())], uses_proxy=False)

    def hang(self) -> dict[str, object]:
        return ApiJob(self.api(), self.name).hang()
