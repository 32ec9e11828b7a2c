"""Reading a volume once the job's cluster is gone, through a small pod that mounts it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from rayflake.deploy.cluster import Document
from rayflake.deploy.pod_options import NO_GPUS
from rayflake.deploy.storage import volume_with
from rayflake.jobs.console import Notices
from rayflake.jobs.kuberay.inside import output_in_pod
from rayflake.jobs.kuberay.kubectl import Kubectl, kubectl_for
from rayflake.jobs.kuberay.pod_reasons import reasons_of
from rayflake.jobs.kuberay.snapshot import Snapshot
from rayflake.jobs.manifests.parts import head_of, pod_options_of
from rayflake.jobs.manifests.recorded import choose_again
from rayflake.jobs.outputs.on_cluster import Run
from rayflake.jobs.record import Record
from rayflake.jobs.report import Reason
from rayflake.model.project import project_around
from rayflake_core.errors import UserError

_CONTAINER = "reader"
# Should rayflake be killed, Kubernetes ends the pod after this long.
_LONGEST_LIFE_S = 12 * 3600
_LONGEST_START_S = 900


def reader_for(record: Record, folder: str) -> Document:
    """It runs the job's image as the head did, since the cluster can pull that one and its user owns the files."""
    project = project_around(Path())
    choices = choose_again(record.settings or {}, {}, project, f"the record of {record.title}")
    options = pod_options_of(choices, project)
    if not ((volume := volume_with(folder, options.volumes)) and record.is_pushed):
        raise UserError(
            f"the cluster of {record.title} is gone, and no pod like its head can be started. "
            f"Its results are in {folder}: copy them from a pod that mounts that volume."
        )
    options = replace(options, env={}, env_secrets=(), volumes=(replace(volume, read_only=True),))
    container = {
        "name": _CONTAINER,
        "image": record.image,
        "command": ["sleep", str(_LONGEST_LIFE_S)],
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "1Gi"}},
        **options.container_fields(NO_GPUS, []),
    }
    pod = {
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 0,
        **head_of(choices, spot=None).placement.pod_fields(),
        **options.pod_fields(),
        "containers": [container],
        "volumes": options.claims(),
    }
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"generateName": "rayflake-download-", "labels": options.labels},
        "spec": {
            "backoffLimit": 0,
            "activeDeadlineSeconds": _LONGEST_LIFE_S,
            "ttlSecondsAfterFinished": 0,
            "template": {"metadata": {"labels": options.labels}, "spec": pod},
        },
    }


def _running_pod(kubectl: Kubectl, job: Document) -> str:
    notices, name, begun = Notices(), job["metadata"]["name"], time.monotonic()
    while time.monotonic() - begun < _LONGEST_START_S:
        reasons: list[Reason] = []
        for pod in kubectl.items("pods", f"--selector=job-name={name}"):
            if pod["status"]["phase"] == "Running":
                return str(pod["metadata"]["name"])
            reasons += reasons_of(pod, Snapshot(job), None)
        if fatal := next((reason for reason in reasons if reason.fatal), None):
            raise UserError(f"the pod that would read the volume can't start. {fatal}")
        notices.now(["Starting a pod that reads the volume.", *reasons])
        time.sleep(1)
    raise UserError(f"no pod that reads the volume has started. `kubectl events --for job/{name}` says why.")


@contextmanager
def reader_of_volume(record: Record, folder: str) -> Iterator[Run]:
    kubectl = kubectl_for(record.place.context, record.place.namespace)
    job = kubectl.create(reader_for(record, folder))
    try:
        yield partial(output_in_pod, kubectl, _running_pod(kubectl, job), _CONTAINER)
    finally:
        with suppress(UserError):
            kubectl.run("delete", "job", job["metadata"]["name"], "--wait=false")
