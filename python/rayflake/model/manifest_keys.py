"""The keys of [tool.rayflake.manifest] and [tool.rayflake.slurm], so that every command knows a misspelt one."""

from typing import Any

TEXTS, PAIRS = tuple[str, ...], {str: str}


def _all(form: Any, keys: str) -> dict[str, Any]:
    return dict.fromkeys(keys.split(), form)


WORKER_GROUP = {
    **_all(str, "instance-type memory ephemeral-storage scratch"),
    **_all(int, "workers max-workers gpus efa cpus"),
    "spot": bool,
    "node-selectors": PAIRS,
    "toleration": TEXTS,
}
MANIFEST = {
    **WORKER_GROUP,
    **_all(str, "image name namespace user service-account head-memory queue priority-class loki-url"),
    **_all(str, "entrypoint deadline start-deadline runtime-env storage address cluster token-secret home"),
    **_all(str, "region subnet security-group instance-profile ami capacity-reservation capacity-block"),
    **_all(int, "head-cpu retries"),
    **_all(bool, "json-logs pod-monitor resume"),
    **_all(TEXTS, "patch pull-secret volume env-from-secret"),
    **_all(PAIRS, "env labels head-node-selectors"),
    "worker-groups": {str: WORKER_GROUP},
}
SLURM = {
    **_all(str, "partition account time runtime folder memory image name entrypoint runtime-env storage"),
    **_all(int, "nodes gpus cpus retries"),
    **_all(TEXTS, "mount pass-env sbatch"),
    "env": PAIRS,
    "resume": bool,
}
