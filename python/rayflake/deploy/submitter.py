"""The pod that submits a RayJob and follows its log. KubeRay's default one breaks the restricted level."""

from collections.abc import Mapping
from pathlib import Path

from rayflake.deploy.cluster import Cluster, Document
from rayflake.deploy.pod_options import CONTAINER_SECURITY, NO_GPUS, PodOptions, variables, without_empty
from rayflake.deploy.pods import NEVER_EVICTED

_FOLDER = "/run/rayflake-submitter"
# KubeRay's script ends in `ray job logs`, and only that is replaced. A command of our own would have to carry the
# entrypoint and the runtime_env too, and would miss whatever a patch or an edit changes in the RayJob.
# The script begins by sleeping until the head answers, which would be for ever if the cluster has been deleted.
_BEFORE_THE_SCRIPT = f"""\
unset BASH_ENV
sleep() {{
  ((SECONDS < 600)) || exit 1
  command sleep "$@"
}}
ray() {{
  case "$*" in
    "job logs --address "*" --follow $RAY_JOB_SUBMISSION_ID") python -I {_FOLDER}/follow_job.py "$4" "$6" ;;
    *) command ray "$@" ;;
  esac
}}
"""


def submitter(cluster: Cluster, options: PodOptions, own_variables: Mapping[str, str]) -> Document:
    files = {"bash-env": _BEFORE_THE_SCRIPT, "follow_job.py": Path(__file__).with_name("follow_job.py").read_text()}
    # Annotations, which the pod sees as files: a ConfigMap would be one more object to apply, to allow and to delete.
    annotations = {f"rayflake/{name}": text for name, text in files.items()}
    items = [{"path": name, "fieldRef": {"fieldPath": f"metadata.annotations['rayflake/{name}']"}} for name in files]
    container = {
        "name": "ray-job-submitter",
        "image": cluster.image,
        "env": variables({**NO_GPUS, "BASH_ENV": f"{_FOLDER}/bash-env", **own_variables}),
        "resources": {"requests": {"cpu": "500m", "memory": "256Mi"}, "limits": {"memory": "1Gi"}},
        "securityContext": CONTAINER_SECURITY,
        "volumeMounts": [{"name": "submitter", "mountPath": _FOLDER}],
    }
    return {
        # KubeRay ends a job that has lost its third submitter.
        "metadata": without_empty({"labels": options.labels, "annotations": NEVER_EVICTED | annotations}),
        "spec": {
            "restartPolicy": "Never",
            **cluster.head.placement.pod_fields(),
            **options.pod_fields(with_account=False),
            "containers": [container],
            "volumes": [{"name": "submitter", "downwardAPI": {"items": items}}],
        },
    }
