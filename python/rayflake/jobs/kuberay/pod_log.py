"""A RayJob's log, read from its submitter pod, with no line lost or repeated when a connection or the pod is."""

import re
import subprocess
import threading
from collections import Counter, deque
from datetime import datetime, timedelta

from rayflake.deploy.follow_job import PREFIX
from rayflake.jobs.console import Log
from rayflake.jobs.job import is_rays_own, opens_the_log
from rayflake.jobs.kuberay.kubectl import Kubectl, Object

_SUBMITTERS_OWN = re.compile(rb"\S+ \S+\s+(?:INFO|SUCC|ERR|WARN|VINFO) cli\.py:\d+ -- |" + re.escape(PREFIX.encode()))
_VERDICT = re.compile(rb".*Job '[^']*' (?:succeeded|failed|was stopped)")
_KUBERAYS_WAIT = b"Waiting for Ray Dashboard"
# A container's two outputs are stamped apart, so its lines are not quite in the order of their times.
_OVERLAP = timedelta(seconds=2)


class StampedLines:
    """Lets each line of `kubectl logs --timestamps` through once, however often the reading starts again."""

    def __init__(self) -> None:
        self._recent: deque[tuple[datetime, bytes]] = deque()
        self._to_come_again: Counter[bytes] = Counter()
        self._since: datetime | None = None

    def resume(self) -> list[str]:
        """The options for the next reading."""
        self._to_come_again = Counter(line for _, line in self._recent)
        return [f"--since-time={self._since.isoformat()}"] if self._since else []

    def take(self, stamped: bytes) -> bytes | None:
        stamp, _, line = stamped.partition(b" ")
        try:
            time = datetime.fromisoformat(stamp.decode()).replace(microsecond=0)
        except ValueError:
            # kubelet's own word that it has no log.
            return None
        if not time.tzinfo:
            # The banner of a wrapper around kubectl may start with a date.
            return None
        if self._to_come_again[stamped]:
            self._to_come_again[stamped] -= 1
            return None
        self._recent.append((time, stamped))
        self._since = max(time - _OVERLAP, self._since or time - _OVERLAP)
        while self._recent[0][0] < self._since:
            self._recent.popleft()
        return line


class JobsLines:
    """Keeps the job's own lines. A new submitter for the same job prints all of them again."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._shown: Counter[str] = Counter()
        self.start("")

    def start(self, job_id: str) -> None:
        self._job_id, self._to_skip, self._is_open, self._has_ended = job_id, 0, False, False

    def take(self, line: bytes) -> None:
        if _SUBMITTERS_OWN.match(line):
            # After the verdict, Ray's message repeats the end of a failed job's log.
            self._has_ended |= _VERDICT.match(line) is not None
        elif opens_the_log(line):
            self._to_skip, self._is_open = self._shown[self._job_id], True
        elif self._has_ended or is_rays_own(line) or line.startswith(_KUBERAYS_WAIT):
            pass
        elif self._to_skip:
            self._to_skip -= 1
        else:
            self._shown[self._job_id] += self._is_open
            self._log.write(line)


def _has_log(pod: Object) -> bool:
    return any(each["state"].keys() & {"running", "terminated"} for each in pod["status"].get("containerStatuses", []))


def _job_id_of(pod: Object) -> str:
    variables = pod["spec"]["containers"][0].get("env", [])
    return next((each.get("value", "") for each in variables if each["name"] == "RAY_JOB_SUBMISSION_ID"), "")


class PodLog:
    def __init__(self, kubectl: Kubectl, log: Log) -> None:
        self._kubectl, self._lines, self._stamped = kubectl, JobsLines(log), StampedLines()
        self._current = ""
        self._read_whole: set[str] = set()
        self._process: subprocess.Popen[bytes] | None = None
        self._thread: threading.Thread | None = None
        self._fault: OSError | None = None

    def _unread(self, pods: list[Object]) -> list[Object]:
        return [pod for pod in pods if pod["metadata"]["uid"] not in self._read_whole and _has_log(pod)]

    def _start(self, pod: Object, *, follows: bool) -> threading.Thread:
        if (uid := pod["metadata"]["uid"]) != self._current:
            self._current, self._stamped = uid, StampedLines()
            self._lines.start(_job_id_of(pod))
        options = ["--timestamps", *self._stamped.resume(), *["--follow"] * follows]
        command = self._kubectl.command("logs", pod["metadata"]["name"], *options)
        self._process = process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )

        def read() -> None:
            assert process.stdout
            try:
                with process:
                    # A line without its end was cut off, and will come again.
                    for line in (self._stamped.take(each) for each in process.stdout if each.endswith(b"\n")):
                        if line is not None:
                            self._lines.take(line)
            except OSError as error:
                self._fault = error
            if not follows and process.returncode == 0:
                self._read_whole.add(uid)

        self._thread = threading.Thread(target=read, daemon=True)
        self._thread.start()
        return self._thread

    def keep_up(self, pods: list[Object]) -> None:
        """Returns at once. Call it again and again."""
        if self._fault:
            raise self._fault
        if not (self._thread and self._thread.is_alive()) and (unread := self._unread(pods)):
            # One whose node was lost stays as it is, and has no log to give.
            pod = unread[-1] if unread[0]["metadata"]["uid"] == self._current else unread[0]
            self._read_whole.update(each["metadata"]["uid"] for each in unread[: unread.index(pod)])
            self._start(pod, follows=pod["status"]["phase"] not in ("Succeeded", "Failed"))

    def read_rest(self, pods: list[Object]) -> bool:
        """Whether all could be read."""
        self.close()
        for pod in self._unread(pods):
            self._start(pod, follows=False).join()
        if self._fault:
            raise self._fault
        return not self._unread(pods)

    def close(self) -> None:
        if self._process and self._thread:
            self._process.kill()
            self._thread.join()
