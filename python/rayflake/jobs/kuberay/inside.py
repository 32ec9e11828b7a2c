"""The way into the pods of a RayCluster, whether it is a job's own or stays up."""

import json
import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import IO

from rayflake.jobs.inside.workers import worker_meant
from rayflake.jobs.job import Gone, NeverRan, Unreachable
from rayflake.jobs.kuberay.kubectl import Kubectl, Object, fault_in
from rayflake.jobs.kuberay.snapshot import ENDS, Snapshot, role_of
from rayflake.jobs.kuberay.tunnel import Tunnel
from rayflake.jobs.ray_api.client import RayApi, users_tokens
from rayflake_core.errors import UserError

_AS_THE_JOB = Path(__file__).parents[1] / "ray_api/on_node/as_the_job.py"
# A hold lapses by itself, so a machine that dies in mid-copy leaves no cluster behind.
_HOLD_S, _RENEWAL_S = 300, 60


@contextmanager
def output_in_pod(kubectl: Kubectl, pod: str, container: str, command: list[str]) -> Iterator[IO[bytes]]:
    whole = kubectl.command("exec", pod, f"--container={container}", "--", *command)
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(whole, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors) as process,
    ):
        assert process.stdout
        try:
            yield process.stdout
        except Unreachable as error:
            process.kill()
            errors.seek(0)
            if not (said := errors.read().decode(errors="replace").strip()):
                raise
            raise Unreachable(f"{error}{said}") if "terminated with exit code" in said else fault_in(said) from None
        finally:
            process.kill()


class InPods:
    def __init__(self, kubectl: Kubectl, cluster: str, job: str, rayjob: Object | None = None) -> None:
        self._kubectl, self._cluster, self.job, self._rayjob = kubectl, cluster, job, rayjob
        self._tunnel: Tunnel | None = None
        pods = kubectl.items("pods", f"--selector=ray.io/cluster={cluster}", "--field-selector=status.phase=Running")
        pods = sorted((pod for pod in pods if "deletionTimestamp" not in pod["metadata"]), key=_name_of)
        self._workers = [pod for pod in pods if role_of(pod) == "a worker"]
        if not (heads := [pod for pod in pods if role_of(pod) == "the head"]):
            raise Gone(f"the cluster {cluster} is gone, or its head is not running.")
        self._head = heads[0]

    @cached_property
    def api(self) -> RayApi:
        self._tunnel = tunnel = Tunnel(self._kubectl, self._cluster)
        name = f"{self._kubectl.namespace}/{self._cluster}"
        return RayApi(name, tunnel.url, lambda: users_tokens(tunnel.tokens()), tunnel.close)

    def close(self) -> None:
        if self._tunnel:
            self._tunnel.close()

    @contextmanager
    def output_of(self, command: list[str]) -> Iterator[IO[bytes]]:
        with output_in_pod(self._kubectl, _name_of(self._head), _rays_container(self._head), command) as stream:
            yield stream

    def _pod(self, worker: str | None) -> Object:
        if worker is None:
            return self._head
        for pod in (self._head, *self._workers):
            # A host's name is the pod's, cut to 63 characters.
            if worker in (_name_of(pod), _name_of(pod)[:63].rstrip("-."), pod["status"].get("podIP")):
                return pod
        return self._workers[worker_meant(worker, list(map(_name_of, self._workers)))]

    def enter(self, command: Sequence[str], worker: str | None) -> int:
        pod = self._pod(worker)
        # A terminal joins the two outputs and changes line ends, so a pipe or a file must not get one.
        terminal = ["--tty"] * all(map(os.isatty, (0, 1, 2)))
        options = "--stdin", *terminal, "--quiet", f"--container={_rays_container(pod)}"
        program = "python", "-c", _AS_THE_JOB.read_text(), self.job, *(command or ["bash"])
        with subprocess.Popen(self._kubectl.command("exec", _name_of(pod), *options, "--", *program)) as process:
            status = process.wait()
        return 128 - status if status < 0 else status

    def _set_linger(self, seconds: int) -> None:
        assert self._rayjob
        patch = json.dumps({"spec": {"ttlSecondsAfterFinished": seconds}})
        # What is being read says so itself if the cluster goes.
        with suppress(UserError):
            self._kubectl.run("patch", "rayjob", _name_of(self._rayjob), "--type=merge", f"--patch={patch}")

    @contextmanager
    def held(self) -> Iterator[Callable[[int], bool]]:
        if not (self._rayjob and self._rayjob["spec"].get("shutdownAfterJobFinishes")):
            yield lambda _: False
            return
        # KubeRay counts from the job's end, which was at most this long ago.
        usual = last = self._rayjob["spec"].get("ttlSecondsAfterFinished", 0)
        begun, is_over = time.monotonic(), threading.Event()

        def from_now(seconds: int) -> int:
            return int(usual + time.monotonic() - begun + seconds)

        def renew() -> None:
            while not is_over.wait(_RENEWAL_S):
                self._set_linger(from_now(_HOLD_S))

        def stay(seconds: int) -> bool:
            nonlocal last
            last = from_now(seconds)
            return True

        self._set_linger(from_now(_HOLD_S))
        (renewer := threading.Thread(target=renew, daemon=True)).start()
        try:
            yield stay
        finally:
            is_over.set()
            renewer.join()
            self._set_linger(last)


def _name_of(each: Object) -> str:
    return str(each["metadata"]["name"])


def _rays_container(pod: Object) -> str:
    return str(pod["spec"]["containers"][0]["name"])


def inside_rayjob(kubectl: Kubectl, name: str) -> InPods:
    try:
        snapshot = Snapshot(kubectl.get("rayjob", name))
    except Gone:
        raise Gone(f"the job {name} has been deleted, with its cluster.") from None
    if not snapshot.has_started:
        if snapshot.stage in ENDS:
            raise NeverRan(f"{name} ended before it had a cluster.")
        raise NeverRan(f"{name} has not started. `rayflake status {name}` says what it waits for.")
    return InPods(kubectl, snapshot.status["rayClusterName"], snapshot.status["jobId"], snapshot.job)
