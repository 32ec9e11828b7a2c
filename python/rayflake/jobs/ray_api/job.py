"""A job on a cluster that is already up, through Ray's Jobs API."""

import secrets
import shlex
import threading
import time
from contextlib import suppress

from rayflake.jobs.console import Log, Notices
from rayflake.jobs.failure import with_failure
from rayflake.jobs.job import COMMIT_KEY, HANG_COMMAND, IMAGE_KEY, Gone, Unreachable, is_rays_own, verdict_in
from rayflake.jobs.kuberay.kubectl import LoggedOut
from rayflake.jobs.kuberay.patience import FOR_AN_OBJECT_S
from rayflake.jobs.ray_api.client import JobInfo, NotFound, RayApi, TokenRefused, chunks_of
from rayflake.jobs.report import Reason, Report, State
from rayflake_core.errors import UserError

_STATES: dict[str, State] = {"RUNNING": "running", "SUCCEEDED": "succeeded", "FAILED": "failed", "STOPPED": "stopped"}
_ERRANDS_SECONDS = 150
_SLOW_START_S = 10
DEADLINE_KEY = "rayflake/deadline"
_TIMED_OUT = 124


def with_deadline(command: str, seconds: int) -> str:
    """Ray has none of its own."""
    return "exec " + shlex.join(["timeout", "--kill-after=60", str(seconds), "sh", "-c", command])


def output_of_errand(api: RayApi, command: str) -> bytes:
    """Runs a short command of our own as a job, and leaves no trace of it."""
    name, deadline = f"rayflake-errand-{secrets.token_hex(4)}", time.monotonic() + _ERRANDS_SECONDS
    api.submit({"submission_id": name, "entrypoint": command})
    while api.job(name).status in ("PENDING", "RUNNING"):
        if time.monotonic() > deadline:
            api.stop(name)
            raise UserError(f"{api.name} did not finish a short job in {_ERRANDS_SECONDS} s. See its dashboard.")
        time.sleep(0.1)
    return api.take_log(name).encode()


class Position:
    """Ray sends a log from its start each time. This lets each whole line through once."""

    def __init__(self, log: Log) -> None:
        self._log, self._lock = log, threading.Lock()
        self._taken, self._unended, self._is_in_opening = 0, b"", True

    def take(self, offset: int, chunk: bytes) -> None:
        with self._lock:
            new = chunk[self._taken - offset :]
            self._taken += len(new)
            *lines, self._unended = (self._unended + new).split(b"\n")
            for line in lines:
                self._is_in_opening &= is_rays_own(line)
                if not self._is_in_opening:
                    self._log.write(line + b"\n")

    def finish(self) -> None:
        if self._unended:
            self.take(self._taken, b"\n")


def report_of(name: str, info: JobInfo) -> Report:
    state, metadata = _STATES.get(info.status, "waiting"), info.metadata or {}
    message, reasons = (info.message or "").strip(), []
    if state == "waiting":
        reasons.append(Reason("starting", "Waiting for Ray to unpack the job's files and start its driver"))
    elif state == "failed" and info.driver_exit_code == _TIMED_OUT and (limit := metadata.get(DEADLINE_KEY)):
        reasons.append(Reason("deadline", f"It was ended at its deadline of {limit} s", "--deadline changes that."))
    elif state == "failed" and "failed with exit code" not in message:
        reasons.append(Reason("ray", f"Ray says: {message}"))
    image, commit = metadata.get(IMAGE_KEY), metadata.get(COMMIT_KEY)
    return Report(name, state, image, commit, info.driver_exit_code, tuple(reasons))


class ApiJob:
    def __init__(self, api: RayApi, name: str) -> None:
        self._api, self._name = api, name

    def _info(self) -> JobInfo:
        return self._api.job(self._name)

    def _read(self, info: JobInfo, position: Position, *, follows: bool) -> None:
        if node := info.driver_node_id:
            offset = 0
            for chunk in chunks_of(self._api.open_log(self._name, node, follows=follows)):
                position.take(offset, chunk)
                offset += len(chunk)

    def _read_rest(self, info: JobInfo, position: Position) -> None:
        self._read(info, position, follows=False)
        position.finish()

    def report(self) -> Report:
        info, log = self._info(), Log()
        if info.status == "FAILED":
            with suppress(Unreachable, Gone):
                self._read_rest(info, Position(log))
        return with_failure(report_of(self._name, info), log.last_lines)

    def read_log(self, log: Log) -> None:
        self._read_rest(self._info(), Position(log))

    def follow(self, log: Log, *, may_end_it: bool) -> Report:
        position, notices, begun = Position(log), Notices(), time.monotonic()
        reader: threading.Thread | None = None
        faults: list[OSError] = []
        answered = begun

        def stream(info: JobInfo) -> None:
            try:
                with suppress(UserError):
                    self._read(info, position, follows=True)
            except OSError as error:
                faults.append(error)

        while not faults:
            waited = time.monotonic() - begun
            try:
                report = report_of(self._name, info := self._info())
                answered = time.monotonic()
                if report.has_ended:
                    if not self._finish(info, position):
                        log.lose_the_end(self._name)
                    return with_failure(report, log.last_lines)
                notices.now(report.reasons if waited > _SLOW_START_S else [])
                if info.driver_node_id and not (reader and reader.is_alive()):
                    (reader := threading.Thread(target=stream, args=(info,), daemon=True)).start()
            except (Unreachable, NotFound) as error:
                # Ray's own 404 names the job, and a proxy's does not.
                is_forgotten = f"Job {self._name} does not exist" in str(error)
                if isinstance(error, NotFound) and (is_forgotten or time.monotonic() - answered > FOR_AN_OBJECT_S):
                    raise
                notices.now([f"The connection to {self._api.name} is lost. The job goes on; trying again."])
                time.sleep(1)
            except (TokenRefused, LoggedOut) as error:
                raise UserError(f"{error}\nThe job goes on, and `rayflake logs -f {self._name}` follows it.") from None
            time.sleep(min(0.05 + waited / 100, 2))
        raise faults[0]

    def _finish(self, info: JobInfo, position: Position) -> bool:
        """The driver's node may have gone with it."""
        for _ in range(3):
            with suppress(Unreachable, Gone):
                self._read_rest(info, position)
                return True
            time.sleep(1)
        return False

    def stop(self) -> None:
        self._api.stop(self._name)

    def hang(self) -> dict[str, object]:
        if not (job_id := self._info().job_id):
            raise UserError("the job has not joined Ray yet.")
        return verdict_in(output_of_errand(self._api, f"{HANG_COMMAND} --job {shlex.quote(job_id)}"))
