"""A RayCluster that stays up: making it, waiting for it, and removing it without ending anybody's job unawares."""

import json
import time

from rayflake.deploy.kuberay import START_DEADLINE_S
from rayflake.jobs.console import Notices, warn
from rayflake.jobs.following import follow
from rayflake.jobs.job import Gone, Unreachable
from rayflake.jobs.kuberay.events import condition_of
from rayflake.jobs.kuberay.job import look_into
from rayflake.jobs.kuberay.kubectl import Kubectl, Object
from rayflake.jobs.kuberay.patience import Watch
from rayflake.jobs.kuberay.snapshot import Snapshot, role_of, snapshot_of
from rayflake.jobs.outputs.saving import is_saved_whole, needs_saving, save_results
from rayflake.jobs.ownership import PROJECT_KEY
from rayflake.jobs.places import ray_at, runner_at
from rayflake.jobs.record import Place
from rayflake.jobs.records import as_kept, kept_records
from rayflake.jobs.report import Reason
from rayflake_core.errors import UserError

_PAUSE_S = 1
_LONGEST_DELETION_S = 600


def _is_ready(pod: Object) -> bool:
    return "deletionTimestamp" not in pod["metadata"] and bool(condition_of(pod["status"], "Ready", "True"))


class RayCluster:
    def __init__(self, place: Place, kubectl: Kubectl) -> None:
        self._place, self._kubectl, self.name = place, kubectl, str(place.cluster)

    def get(self) -> Object | None:
        try:
            return self._kubectl.get("raycluster", self.name)
        except Gone as error:
            if "NotFound" not in str(error):
                raise
            return None

    def _snapshot(self, cluster: Object) -> Snapshot:
        """As of a job that waits for this cluster, whose reasons are the same."""
        status = {"rayClusterName": self.name, "rayClusterStatus": cluster["status"]} if cluster.get("status") else {}
        spec = {"rayClusterSpec": cluster["spec"], "suspend": cluster["spec"].get("suspend")}
        return snapshot_of(self._kubectl, {"metadata": cluster["metadata"], "spec": spec, "status": status})

    def _has_a_head(self) -> bool:
        pods = self._kubectl.items("pods", f"--selector=ray.io/cluster={self.name},ray.io/node-type=head")
        staying = (pod for pod in pods if "deletionTimestamp" not in pod["metadata"])
        running = [pod for pod in staying if pod["status"].get("phase") == "Running"]
        if running and not any(map(_is_ready, running)):
            # It may be starting. But a sidecar that fails, or a probe under load, leaves Ray and its jobs running.
            try:
                self._unfinished_jobs()
            except (Unreachable, Gone):
                return False
        return bool(running)

    def _unfinished_jobs(self) -> list[str]:
        with ray_at(self._place) as api:
            active = (job for job in api.jobs() if job.status in ("PENDING", "RUNNING"))
            return [job.submission_id or "a driver that joined by itself" for job in active]

    def check_may_end(self, cluster: Object, project: str | None, *, force: bool) -> None:
        metadata = cluster["metadata"]
        for owner in metadata.get("ownerReferences") or []:
            raise UserError(
                f"the RayCluster {self.name} belongs to the {owner['kind']} {owner['name']}. Use another name."
            )
        if force:
            return
        if project and (theirs := (metadata.get("annotations") or {}).get(PROJECT_KEY, project)) != project:
            raise UserError(f"the cluster {self.name} is of the project {theirs}. Use another name, or pass --force.")
        try:
            jobs = self._unfinished_jobs() if self._has_a_head() else []
        except UserError as error:
            raise UserError(f"{error}\nSo jobs may be running on {self.name}. --force ends it all the same.") from None
        if jobs:
            raise UserError(
                f"{self.name} is running {', '.join(jobs)}. Wait, end a job with `rayflake stop NAME`, or pass --force."
            )

    def _keep_what_its_jobs_leave(self) -> None:
        """Their logs and outcomes go with the head."""
        own = [each for each in kept_records() if each.place == self._place and each.name == each.title]
        if not (own := [each for each in own if not each.has_whole_log]) or not self._has_a_head():
            return
        with runner_at(self._place) as runner:
            listed = {(each.name, each.submitted): each for each in runner.records()}
            for record in (each for each in own if (each.name, each.submitted) in listed):
                if not (job := runner.job(record.name)).report().has_ended:
                    job.stop()
                follow(runner, record, None, is_submitter=False)

    def _save_results(self, *, only_own: bool) -> None:
        """Of its jobs with no `storage`. Nothing tells whether a colleague has saved theirs."""
        if not self._has_a_head():
            return
        with runner_at(self._place) as runner:
            unsaved = [each for each in runner.records() if needs_saving(each) and not is_saved_whole(each)]
        records = (as_kept(each) or each for each in unsaved if as_kept(each) or not only_own)
        if problems := [f"{each.title}: {text}" for each in records if (text := save_results(each, has_ended=True))]:
            raise UserError("\n".join(problems))

    def remove(self, *, force: bool) -> None:
        try:
            self._keep_what_its_jobs_leave()
        except UserError as error:
            warn(f"the logs of its jobs could not be kept: {error}")
        try:
            self._save_results(only_own=force)
        except UserError as error:
            if not force:
                raise UserError(f"{error}\n{self.name} stays up for that. Then --force ends it.") from None
            warn(error)
        # Its pods and its token's Secret go first. A new cluster of that name would take them for its own.
        self._kubectl.run("delete", "raycluster", self.name, "--cascade=foreground", "--wait=false")
        deadline = time.monotonic() + _LONGEST_DELETION_S
        while self.get():
            if time.monotonic() > deadline:
                raise UserError(f"the pods of {self.name} are still ending. `kubectl get pods` shows which.")
            time.sleep(_PAUSE_S)

    def check_replacement(self, document: Object) -> None:
        """Has the API server judge it, while the old cluster is still there."""
        metadata = document["metadata"] | {"name": f"{self.name[:40]}-trial"}
        trial = json.dumps(document | {"metadata": metadata}, default=str)
        self._kubectl.run("create", "--filename=-", "--dry-run=server", "--output=name", text=trial)

    def _give_up(self, reason: Reason) -> UserError:
        self._kubectl.run("delete", "raycluster", self.name, "--wait=false")
        return UserError(f"the cluster {self.name} could not start, and is removed to free its machines.\n{reason}")

    def wait(self, *, is_new: bool) -> int:
        """Returns how many workers it has. One that was there before is never removed: it may have jobs."""
        notices, watch, begun = Notices(), Watch(), time.monotonic()
        while True:
            try:
                if (cluster := self.get()) is None:
                    raise UserError(f"the cluster {self.name} was removed while it started.")
                snapshot, waited = self._snapshot(cluster), time.monotonic() - begun
                ready = [role_of(pod) for pod in snapshot.ray_pods if _is_ready(pod)]
                wanted = sum(group.get("replicas", 0) for group in cluster["spec"].get("workerGroupSpecs", []))
                if "the head" in ready and len(ready) > wanted:
                    return len(ready) - 1
                report = look_into(self._kubectl, snapshot, waited if is_new else None)[1]
                reason = watch.hopeless(report, time.monotonic())
                if waited > START_DEADLINE_S:
                    reason = Reason("deadline", f"It was not ready after {START_DEADLINE_S // 3600} hours")
                if reason:
                    raise self._give_up(reason) if is_new else UserError(f"{self.name} is not ready. {reason}")
                notices.now(report.reasons)
            except Unreachable:
                notices.now(["The connection to Kubernetes is lost; trying again."])
            time.sleep(_PAUSE_S)
