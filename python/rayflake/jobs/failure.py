"""What a failed job's log tells: which worker failed and how. The driver's log has every worker's lines."""

import re
from collections.abc import Sequence

from msgspec import structs

from rayflake.jobs.report import Reason, Report

_MOST_LINES = 12
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_MORE_MEMORY = "Give each worker more with --memory, or have the job hold less at once."
WORKER_DIED = Reason("worker-died", "A worker's process was killed or crashed", "A lack of memory is the usual cause.")


def _failed_process(text: str) -> tuple[str, str, str | None] | None:
    """Its name, its pid and its node's address."""
    if ranks := re.findall(r"\[Rank (\d+) Error Snippet\]", text):
        started = re.findall(rf"\(ip=([^,]+), pid=(\d+)\) world_rank={ranks[0]}\b", text)
        if started:
            return f"rank {ranks[0]}", started[-1][1], started[-1][0]
    if tasks := re.findall(r"ray::([\w.<>]+)\(\) \(pid=(\d+), ip=([^,)]+)", text):
        return tasks[-1][0], tasks[-1][1], tasks[-1][2]
    if deaths := re.findall(r"(?s)Worker IP address: (\S+).{0,80}?Worker PID: (\d+)", text):
        return "the worker that died", deaths[-1][1], deaths[-1][0]
    return None


def _lines_of(lines: Sequence[str], pid: str, address: str | None) -> list[str]:
    # Ray leaves the address out for a worker on the driver's node.
    mark = re.compile(rf"\([^()]*\bpid={pid}(?:, ip={re.escape(address or '')})?\) ?")
    return [line[found.end() :] for line in lines if (found := mark.match(line)) and line[found.end() :]]


def with_failure(report: Report, log: Sequence[str]) -> Report:
    if report.state != "failed":
        return report
    lines = [plain for line in log if (plain := _COLOUR.sub("", line).rstrip())]
    text, reasons = "\n".join(lines), report.reasons
    is_told = any(reason.kind == "out-of-memory" for reason in reasons)
    if not is_told and "killed due to the node running low on memory" in text:
        reasons += (Reason("out-of-memory", "Ray killed a worker because its node ran low on memory", _MORE_MEMORY),)
    elif not is_told and "Worker unexpectedly exits with a connection error" in text:
        reasons += (WORKER_DIED,)
    whose, last = "its log", lines
    if (process := _failed_process(text)) and (own := _lines_of(lines, *process[1:])):
        whose, last = f"{process[0]} (pid {process[1]} on {process[2]})", own
    return structs.replace(
        report, reasons=reasons, last_lines_of=whose if last else None, last_lines=tuple(last[-_MOST_LINES:])
    )


def out_of_memory(pod: str, limit: str | None, *, is_head: bool) -> Reason:
    advice = "The driver runs there. Give it more with --head-memory." if is_head else _MORE_MEMORY
    return Reason("out-of-memory", f"The pod {pod} ran out of memory" + f", at {limit}" * bool(limit), advice)
