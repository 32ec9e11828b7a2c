"""Where the ranks go, and which nodes meet in the pairwise mode."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from rayflake_core.errors import UserError
from rayflake_node.doctor.connection import RayNode

T = TypeVar("T")

# Every round costs a start of NCCL. Three partners are enough to tell a slow node from its unlucky partners.
_ROUNDS = 3


@dataclass(frozen=True)
class Plan:
    backend: str
    # The node of each rank. A node's ranks are adjacent, as in Ray Train.
    ranks: list[RayNode]

    @property
    def nodes(self) -> list[RayNode]:
        return list(dict.fromkeys(self.ranks))

    @property
    def sizes(self) -> list[int]:
        """In bytes: from 1 KiB to 1 GiB on GPUs, and to 16 MiB on CPUs."""
        return [1 << power for power in range(10, 31 if self.backend == "nccl" else 25, 2)]


def place(nodes: Sequence[RayNode], workers: int | None) -> Plan:
    """Ranks are dealt out across the nodes, so that even two of them cross the network."""
    on_gpus = any(node.gpus for node in nodes)
    slots = {node: node.gpus if on_gpus else node.cpus for node in nodes}
    dealt = [node for turn in range(max(slots.values())) for node in nodes if slots[node] > turn]
    if workers is None:
        workers = max(2, len(dealt) if on_gpus else len(set(dealt)))
    if workers > len(dealt):
        raise UserError(
            f"{workers} workers need a {'GPU' if on_gpus else 'CPU'} each, and the cluster has {len(dealt)}. "
            + ("Lower --workers, or wait" if len(dealt) > 1 else "Wait")
            + " for more nodes to join."
        )
    return Plan("nccl" if on_gpus else "gloo", sorted(dealt[:workers], key=list(nodes).index))


def rounds(members: Sequence[T]) -> list[list[tuple[T, T]]]:
    """The first rounds of a round-robin tournament. The pairs of a round share no member, so they run at once."""
    seats = list(range(len(members) + len(members) % 2))
    schedule = []
    for _ in range(min(_ROUNDS, len(seats) - 1)):
        pairs = [sorted((seats[index], seats[-1 - index])) for index in range(len(seats) // 2)]
        schedule.append([(members[first], members[second]) for first, second in pairs if second < len(members)])
        seats.insert(1, seats.pop())
    return schedule
