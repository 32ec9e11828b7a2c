"""`rayflake doctor --hang`."""

import json
import sys
from pathlib import Path

from rayflake_node.hang.watch import reaching, watch, write_dumps
from rayflake_node.hang.wording import as_json, as_lines, ranks_in_words
from rayflake_node.in_job.breakpoints import stops_here


def examine_hang(address: str | None, job: str | None, dumps: Path | None, *, in_json: bool) -> int:
    with reaching(address) as nodes:
        findings = watch(nodes, job)
        found = nodes.call(stops_here, dict.fromkeys(nodes.names)).values()
        stops = [stop for on_node in found for stop in on_node if job is None or stop.job in (None, job)]
        for number, (run, verdict) in enumerate(findings.runs if dumps else ()):
            assert dumps
            folder = dumps / f"run-{number}" if len(findings.runs) > 1 else dumps
            if lacking := write_dumps(nodes, run, verdict, folder):
                print(f"warning: {folder} lacks {ranks_in_words(lacking)}, which gave no record.", file=sys.stderr)
    lines = [str(stop) for stop in stops]
    lines += [f"The node {name} gave no answer, so its ranks count as gone." for name in findings.silent_nodes]
    for run, verdict in findings.runs:
        lines += as_lines(run, verdict)
    if not (findings.runs or stops):
        lines.append("The doctor sees no process group of torch's, and can't tell whether a job without one hangs.")
    hangs = bool(stops) or any(verdict and verdict.hangs for _, verdict in findings.runs)
    runs = [as_json(run, verdict) for run, verdict in findings.runs]
    breakpoints = [{"node": stop.host, "pid": stop.pid, "place": stop.place} for stop in stops]
    document = {"hangs": hangs, "runs": runs, "breakpoints": breakpoints, "lines": lines}
    print(json.dumps(document, indent=2) if in_json else "\n".join(lines))
    return int(hangs)
