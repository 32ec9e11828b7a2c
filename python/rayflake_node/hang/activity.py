"""Whether a rank that the others wait for is at work, as one is that writes the first checkpoint."""

from collections.abc import Sequence

from rayflake_node.hang.rank import Rank
from rayflake_node.hang.waits import Run, Wait

# Far above what a waiting process logs.
_BYTES = 1 << 20
# Ray Train's timeout for a collective. After that, a stack that looks busy is a loop, or a disk that doesn't answer.
_PATIENCE_S = 30 * 60


def _is_saving(rank: Rank, waiting: Sequence[Rank]) -> bool:
    """A function that the waiting ranks are in too, such as `train_and_save`, says nothing."""
    shared = {(frame.file, frame.function) for each in waiting for frame in each.stack}
    own = [frame for frame in rank.stack if (frame.file, frame.function) not in shared]
    return any(frame.is_saving for frame in own)


def activity_of(awaited: Sequence[int], wait: Wait, looks: Sequence[Run]) -> str | None:
    """As a sentence. `looks` are those at this one wait."""
    waiting = [looks[-1][number] for number in wait.waiting]
    for number in awaited:
        if not (seen := [run[number] for run in looks if number in run and run[number].is_alive]):
            continue
        if (moved := seen[-1].io_bytes - seen[0].io_bytes) >= _BYTES:
            return f"Rank {number} is at work: it read or wrote {moved / 1e6:.0f} MB while it was watched."
        if wait.seconds < _PATIENCE_S and _is_saving(seen[-1], waiting):
            return f"Rank {number} seems to be busy with a checkpoint. If its stack stays the same, check the storage."
        places = {tuple(frame.function for frame in rank.stack) for rank in seen if rank.stack}
        if wait.seconds < _PATIENCE_S and len(places) > 1:
            return f"Rank {number} is at work: its stack changes."
    return None
