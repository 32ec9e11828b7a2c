"""Kueue, which starts a job only when its queue has quota for every pod."""

from dataclasses import dataclass

from rayflake.deploy.cluster import Cluster
from rayflake.deploy.values import PRIORITY_LABEL, QUEUE_LABEL
from rayflake_core.errors import UserError

# Of a Workload. The head is one, each group of workers is one, and so is a RayJob's submitter.
_MOST_POD_SETS = 8


@dataclass(frozen=True)
class Queue:
    name: str
    priority_class: str | None = None

    def labels(self) -> dict[str, str]:
        """Kueue's webhook adds `suspend`. Were that in the file, a second `kubectl apply` would stop the job."""
        return {QUEUE_LABEL: self.name} | ({PRIORITY_LABEL: self.priority_class} if self.priority_class else {})


def check_admissible(cluster: Cluster, *, has_submitter: bool) -> None:
    for group in cluster.groups:
        if group.autoscaling:
            raise UserError(
                f"Kueue admits a cluster of a fixed size, and the group `{group.name}` autoscales. "
                "Make its --max-workers equal to its --workers, or pass --queue '' to go without the queue."
            )
    most = _MOST_POD_SETS - 1 - has_submitter
    if len(cluster.groups) > most:
        raise UserError(
            f"Kueue admits this with at most {most} groups of workers, and it has {len(cluster.groups)}. "
            "Take some out of `worker-groups`, or pass --queue '' to go without the queue."
        )
