"""Kueue, which starts a job only when its queue has quota for every pod."""

from dataclasses import dataclass

from rayflake.deploy.cluster import Cluster
from rayflake.deploy.values import PRIORITY_LABEL, QUEUE_LABEL
from rayflake_core.errors import UserError

# The head is a pod set, each group of workers is one, and so is a RayJob's submitter. A Workload may have 8 of them,
# and more from these releases on.
_POD_SETS_OF_ANY_RELEASE = 8
_MOST_POD_SETS = {"0.18": 10, "0.19": 18}


@dataclass(frozen=True)
class Queue:
    name: str
    priority_class: str | None = None

    def labels(self) -> dict[str, str]:
        """Kueue's webhook adds `suspend`. Were that in the file, a second `kubectl apply` would stop the job."""
        return {QUEUE_LABEL: self.name} | ({PRIORITY_LABEL: self.priority_class} if self.priority_class else {})


def check_admissible(cluster: Cluster, *, has_submitter: bool) -> list[str]:
    """Refuses what no Kueue admits, and returns a warning of what only a recent one does."""
    for group in cluster.groups:
        if group.autoscaling:
            raise UserError(
                f"Kueue admits a cluster of a fixed size, and the group `{group.name}` autoscales. "
                "Make its --max-workers equal to its --workers, or pass --queue '' to go without the queue."
            )
    groups, others = len(cluster.groups), 1 + has_submitter
    if groups + others <= _POD_SETS_OF_ANY_RELEASE:
        return []
    for release, most in _MOST_POD_SETS.items():
        if groups + others <= most:
            return [f"Only Kueue {release} or later admits this with {groups} groups of workers."]
    raise UserError(
        f"Kueue admits this with at most {max(_MOST_POD_SETS.values()) - others} groups of workers, and it has "
        f"{groups}. Take some out of `worker-groups`, or pass --queue '' to go without the queue."
    )
