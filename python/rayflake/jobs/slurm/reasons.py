"""From what Slurm and the nodes say to a report."""

import re
from collections.abc import Mapping, Sequence

from rayflake.jobs.report import Reason, State
from rayflake.jobs.slurm.commands import Queued

FORECAST = re.compile(r" It is expected to start by [^.]*\.")
_MORE_TIME = "Raise --time, or have it go on from its last checkpoint with --retries or `rayflake rerun --resume`."
_ASK_FOR_LESS = "Stop it, and ask for less or for another --partition."
# A pattern for Slurm's word, with the kind, the text and the advice.
_WAITS = (
    ("None", "queued", "Slurm has not looked at it yet", ""),
    ("Resources", "no-room", "It is next in the queue, and waits for nodes to become free", ""),
    ("Priority", "queued", "Jobs with a higher priority come first", "A shorter --time may let it fill a gap."),
    ("DependencyNever.*", "dependency", "A job that it depends on has failed, so it will never start", "Stop it."),
    ("Dependency", "dependency", "It waits for a job that it depends on", ""),
    ("BeginTime", "queued", "Its start time has not come, as for two minutes after a requeue", ""),
    ("JobHeldAdmin", "held", "An administrator has put it on hold", ""),
    ("JobHeldUser|.*requeued.*held.*", "held", "It is on hold", "`scontrol release {id}` frees it."),
    ("PartitionTimeLimit", "too-large", "It asks for more time than its partition allows", _ASK_FOR_LESS),
    ("PartitionNodeLimit", "too-large", "Its partition doesn't allow that number of nodes", _ASK_FOR_LESS),
    ("PartitionConfig|BadConstraints", "too-large", "Its partition has no nodes of the kind it needs", _ASK_FOR_LESS),
    ("Partition(Down|Inactive)", "closed", "Its partition starts no jobs now", "`sinfo` shows the others."),
    ("Reservation", "closed", "Its reservation has not begun, or is full", ""),
    ("ReqNodeNotAvail.*|NodeDown|Nodes req.*", "closed", "Nodes that it needs are down or reserved", "See `sinfo -R`."),
    ("Invalid(Account|QOS)|.*NotAllowed", "refused", "Its account or QOS is not allowed here", "Check --account."),
    ("(QOS|Assoc).*PerJob.*|QOSMin.*", "too-large", "Your account or QOS allows no job of its size", _ASK_FOR_LESS),
    ("(QOS|Assoc|Max).*", "quota", "You or your account are at a limit, as on running jobs, GPUs or hours", ""),
)  # fmt: skip
_ENDS = {
    "CANCELLED": Reason("stopped", "It was cancelled"),
    "TIMEOUT": Reason("deadline", "It was ended at its time limit", _MORE_TIME),
    "DEADLINE": Reason("deadline", "It could not end by its deadline"),
    "PREEMPTED": Reason("preempted", "Another job took its nodes", "`rayflake rerun --resume` goes on with it."),
    "NODE_FAIL": Reason("node-lost", "One of its nodes failed", "`rayflake rerun --resume` goes on with it."),
    "BOOT_FAIL": Reason("node-lost", "One of its nodes did not start"),
    "OUT_OF_MEMORY": Reason("out-of-memory", "Slurm killed a process for lack of memory", "Raise --memory."),
}
_IN_THE_LOG = {"TIME LIMIT": "TIMEOUT", "PREEMPTION": "PREEMPTED", "NODE FAILURE": "NODE_FAIL"}
_ADVICE = {
    "deadline": _MORE_TIME,
    "doctor": "Its report is in the log.",
    "container": "The log has its words. Each node must see the `folder` and the mounts.",
    "no-token": "Use Ray 2.52 or later, or accept that with --env RAY_AUTH_MODE=disabled.",
}
_NO_WORD = Reason(
    "lost", "It ended with no word from its nodes", "Each node must see the `folder`, so it must be on a shared disk."
)


def why_it_waits(queued: Queued) -> Reason:
    if queued.state == "SUSPENDED":
        return Reason("preempted", "Slurm has suspended it for another job")
    if queued.state == "CONFIGURING":
        return Reason("starting", "Its nodes are being started")
    _, kind, text, advice = next(
        (each for each in _WAITS if re.fullmatch(each[0], queued.reason)), ("", "queued", "It is in the queue", "")
    )
    text += f" (Slurm says: {queued.reason})" * (queued.reason != "None")
    if kind in ("queued", "no-room") and (start := re.fullmatch(r"([\d-]+)T(\d\d:\d\d):\d\d", queued.start)):
        text += f". It is expected to start by {start[1]} {start[2]}"
    return Reason(kind, text, advice.format(id=queued.id))


def _of_the_last_try(log: Sequence[str]) -> Sequence[str]:
    starts = (at for at, line in enumerate(log) if re.search("rayflake: The job was (requeued|submitted again)", line))
    return log[max(starts, default=0) :]


def _end_in(log: Sequence[str]) -> str | None:
    """Slurm forgets a job within minutes, but has written this."""
    for line in reversed(log):
        if found := re.search(r"\*\*\* JOB \d+ ON \S+ CANCELLED AT \S+(?: DUE (?i:TO) ([A-Z ]*[A-Z]))?", line):
            # One that was requeued and never started again was cancelled too.
            return _IN_THE_LOG.get(found[1], "CANCELLED")
    return None


def _faults(notes: Mapping[str, str]) -> tuple[Reason, ...]:
    found = [text.strip().partition(" ") for name, text in notes.items() if name.startswith("fault.")]
    reasons = [Reason(kind, text, _ADVICE.get(kind, "")) for kind, _, text in found]
    return tuple([each for each in reasons if each.kind != "node-left"] or reasons)


def outcome(
    queued: Queued | None, notes: Mapping[str, str], log: Sequence[str]
) -> tuple[State, int | None, tuple[Reason, ...]]:
    """Of a job that has ended. `notes` are its last try's."""
    status = int(notes["status"]) if "status" in notes else None
    if status == 0:
        return "succeeded", 0, ()
    # With no try, or none since it was requeued, it has left the queue without running.
    has_waited, log = not notes or "retried" in notes, _of_the_last_try(log)
    end = queued.state if queued else "CANCELLED" if has_waited else _end_in(log)
    if end in _ENDS:
        return "stopped" if end == "CANCELLED" else "failed", None, (_ENDS[end],)
    faults = _faults(notes)
    killed = (_ENDS["OUT_OF_MEMORY"],) * any(re.search(r"error: Detected \d+ oom.kill event", line) for line in log)
    return "failed", None if faults else status, killed + faults or ((_NO_WORD,) if status is None else ())
