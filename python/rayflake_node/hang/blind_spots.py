"""What the doctor can't see of a run. To find no wait there is not to find it healthy."""

from collections import defaultdict

from rayflake_node.hang.verdict import Verdict, is_unusual
from rayflake_node.hang.waits import Run


def blind_spots(run: Run, verdict: Verdict | None) -> dict[str, list[int]]:
    """Each reason, with the ranks that it holds for."""
    spots = defaultdict(list)
    ranks = [rank for rank in run.values() if rank.is_alive]
    is_still = all(is_unusual(rank.quiet_seconds, run) for rank in ranks if rank.answers)
    for rank in ranks:
        reasons = list(rank.unseen)
        if not rank.answers and not verdict:
            reasons.append("the process is stopped, or compiled code holds Python's lock")
        if rank.awaits_a_peer and (rank.number in verdict.culprits if verdict else is_still):
            reasons.append("a send or recv has not finished, and those are not followed to their peer")
        if is_still and not verdict and not reasons and not rank.is_idle:
            reasons.append(
                "no collective has been recorded for unusually long, "
                "and torch records neither those in a CUDA graph nor another library's"
            )
        for reason in reasons:
            spots[reason].append(rank.number)
    return spots
