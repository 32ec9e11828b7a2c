"""A job with a cluster of its own: a RayJob."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace

import msgspec
from msgspec import structs

from rayflake.deploy.kuberay import LINGER_S
from rayflake.jobs.console import Log, Notices
from rayflake.jobs.failure import WORKER_DIED, out_of_memory, with_failure
from rayflake.jobs.job import HANG_COMMAND, Gone, Unreachable, verdict_in
from rayflake.jobs.kuberay.diagnosis import ENDED_KEY, STOPPED, report_of
from rayflake.jobs.kuberay.events import created, last_seen, seconds
from rayflake.jobs.kuberay.kubectl import Kubectl, LoggedOut, LoginRefused, Refused
from rayflake.jobs.kuberay.patience import FOR_AN_OBJECT_S, Watch
from rayflake.jobs.kuberay.pod_log import PodLog
from rayflake.jobs.kuberay.pod_reasons import doctors_finding
from rayflake.jobs.kuberay.snapshot import ENDS, Snapshot, role_of, take_snapshot
from rayflake.jobs.report import Reason, Report
from rayflake_core.errors import UserError

_SHORTEST_PAUSE_S, _LONGEST_PAUSE_S = 1.0, 10.0
_TRIES_AT_THE_LOGS_END = 5
# Of cgroup v2, and of v1.
_READ_KILLS = "sh", "-c", "cd /sys/fs/cgroup; cat memory.events memory/memory.oom_control 2>/dev/null; true"


def _looping_doctors(kubectl: Kubectl, snapshot: Snapshot) -> Iterator[Reason | None]:
    """Under the autoscaler a doctor tries again and again, so only its log tells. One worker's will do."""
    for pod in snapshot.ray_pods:
        statuses = pod["status"].get("initContainerStatuses", [])
        if running := next((each["state"].get("running") for each in statuses if each["name"] == "doctor"), None):
            lasted = snapshot.now - (seconds(running.get("startedAt")) or snapshot.now)
            with suppress(Refused, Gone):
                output = kubectl.run("logs", pod["metadata"]["name"], "--container=doctor", "--tail=80")
                yield doctors_finding(output.decode(errors="replace"), lasted)
            return


def look_into(kubectl: Kubectl, snapshot: Snapshot, followed_s: float | None) -> tuple[Snapshot, Report]:
    if followed_s is not None:
        # The cluster's time is at least this. A clock that is ahead here must not make a fault look old.
        there = max([created(snapshot.job) + followed_s, *map(last_seen, snapshot.events)])
        snapshot = replace(snapshot, now=there)
    report = report_of(snapshot)
    if not report.has_ended and (found := tuple(filter(None, _looping_doctors(kubectl, snapshot)))):
        report = structs.replace(report, reasons=found)
    return snapshot, report


def is_deleted(name: str, error: UserError) -> bool:
    """A proxy whose cluster is away for a moment answers 404 too, but not of this job."""
    return f'"{name}" not found' in str(error)


class RayJob:
    def __init__(self, kubectl: Kubectl, name: str) -> None:
        self._kubectl, self._name = kubectl, name

    def _look(self, followed_s: float | None = None) -> tuple[Snapshot, Report]:
        return look_into(self._kubectl, take_snapshot(self._kubectl, self._name), followed_s)

    def report(self) -> Report:
        snapshot, report = self._look()
        log = Log()
        if report.state == "failed":
            PodLog(self._kubectl, log).read_rest(snapshot.submitters)
        return self._with_failure(report, snapshot, log)

    def _kills_by_the_kernel(self, snapshot: Snapshot) -> Iterator[Reason]:
        """Where it kills one process and not the container, only the cgroup tells, for as long as the pod lasts."""
        for pod in snapshot.ray_pods:
            name, container = pod["metadata"]["name"], pod["spec"]["containers"][0]
            with suppress(UserError):
                counters = self._kubectl.run("exec", name, f"--container={container['name']}", "--", *_READ_KILLS)
                if re.search(rb"(?m)^oom_kill [1-9]", counters):
                    limit = container.get("resources", {}).get("limits", {}).get("memory")
                    yield out_of_memory(name, limit, is_head=role_of(pod) == "the head")

    def _with_failure(self, report: Report, snapshot: Snapshot, log: Log) -> Report:
        report = with_failure(report, log.last_lines)
        if WORKER_DIED in report.reasons and (killed := next(self._kills_by_the_kernel(snapshot), None)):
            reasons = (killed if each == WORKER_DIED else each for each in report.reasons)
            return structs.replace(report, reasons=tuple(reasons))
        return report

    def read_log(self, log: Log) -> None:
        snapshot = take_snapshot(self._kubectl, self._name)
        is_whole = PodLog(self._kubectl, log).read_rest(snapshot.submitters)
        if not is_whole or (snapshot.has_started and not snapshot.submitters):
            raise Gone(f"the submitter pod of {self._name}, which held its log, is gone or can't be read.")

    def follow(self, log: Log, *, may_end_it: bool) -> Report:
        notices, watch = Notices(), Watch()
        begun = answered = time.monotonic()
        # A pod that was killed for memory is soon replaced, and the job fails only later.
        killed: dict[Reason, None] = {}
        with closing(PodLog(self._kubectl, log)) as pod_log:
            while True:
                try:
                    snapshot, report = self._look(time.monotonic() - begun if may_end_it else None)
                    answered = time.monotonic()
                    if report.has_ended:
                        break
                    if (hopeless := watch.hopeless(report, time.monotonic())) and may_end_it:
                        self._end(snapshot, hopeless)
                        report = structs.replace(report, state="failed", reasons=(hopeless,))
                        break
                    killed |= {each: None for each in report.reasons if each.kind == "out-of-memory"}
                    notices.now(report.reasons)
                    pod_log.keep_up(snapshot.submitters)
                except LoggedOut as error:
                    raise LoggedOut(
                        f"{error}\nThe job goes on, and `rayflake logs -f {self._name}` follows it again."
                    ) from None
                except LoginRefused:
                    notices.now(["Kubernetes does not take your login. The job goes on; trying again."])
                except (Unreachable, Gone) as error:
                    has_lasted = time.monotonic() - answered > FOR_AN_OBJECT_S
                    if isinstance(error, Gone) and (has_lasted or is_deleted(self._name, error)):
                        raise
                    notices.now(["The connection to Kubernetes is lost. The job goes on; trying again."])
                time.sleep(min(_SHORTEST_PAUSE_S + (time.monotonic() - begun) / 120, _LONGEST_PAUSE_S))
            for _ in range(_TRIES_AT_THE_LOGS_END):
                if pod_log.read_rest(snapshot.submitters):
                    break
                time.sleep(_SHORTEST_PAUSE_S)
            else:
                log.lose_the_end(self._name)
        if report.state == "failed" and not any(each.kind == "out-of-memory" for each in report.reasons):
            report = structs.replace(report, reasons=(*report.reasons, *killed))
        return self._with_failure(report, snapshot, log)

    def _end(self, snapshot: Snapshot, reason: Reason) -> None:
        """KubeRay fails a job that is past its deadline, and deletes its cluster. The RayJob stays to tell why."""
        if snapshot.job["spec"].get("suspend"):
            # No deadline counts in a queue.
            self._kubectl.run("delete", "rayjob", self._name, "--wait=false")
            return
        # Whoever follows a job that has run, or is copying its results, needs the cluster a little longer.
        linger = snapshot.job["spec"].get("ttlSecondsAfterFinished", 0)
        is_needed = snapshot.has_started and (reason != STOPPED or linger > LINGER_S)
        patch = {
            "metadata": {"annotations": {ENDED_KEY: msgspec.json.encode(reason).decode()}},
            "spec": {"activeDeadlineSeconds": 1, "ttlSecondsAfterFinished": linger if is_needed else 0},
        }
        self._kubectl.run("patch", "rayjob", self._name, "--type=merge", f"--patch={json.dumps(patch)}")
        if not snapshot.has_started:
            # A submitter that is still waiting would take a node later.
            with suppress(Refused):
                self._kubectl.run("delete", "job", self._name, "--ignore-not-found", "--wait=false")

    def stop(self) -> None:
        if (snapshot := take_snapshot(self._kubectl, self._name)).stage not in ENDS:
            self._end(snapshot, STOPPED)

    def hang(self) -> dict[str, object]:
        heads = [pod for pod in take_snapshot(self._kubectl, self._name).ray_pods if role_of(pod) == "the head"]
        if not heads:
            raise Gone("the job's head is gone.")
        # The doctor's status is not 0 for a job that hangs.
        command = "sh", "-c", f"{HANG_COMMAND} 2>&1; true"
        return verdict_in(
            self._kubectl.run("exec", heads[0]["metadata"]["name"], "--container=ray-head", "--", *command)
        )
