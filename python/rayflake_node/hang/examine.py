"""`rayflake doctor --hang`."""

import json
from pathlib import Path

from rayflake_node.hang.watch import reaching, watch, write_dumps
from rayflake_node.hang.wording import as_json, calm_line, lines_of


def examine_hang(address: str | None, job: str | None, dumps: Path | None, *, in_json: bool) -> int:
    with reaching(address) as nodes:
        findings = watch(nodes, job)
        for number, (run, _) in enumerate(findings.runs if dumps else ()):
            assert dumps
            write_dumps(nodes, run, dumps / f"run-{number}" if len(findings.runs) > 1 else dumps)
    lines = [f"The node {name} gave no answer, so its ranks count as gone." for name in findings.silent_nodes]
    for run, verdict in findings.runs:
        lines += lines_of(verdict) if verdict else [calm_line(run)]
    if not findings.runs:
        lines.append("No process group of torch's is running.")
    hangs = any(verdict and verdict.hangs for _, verdict in findings.runs)
    runs = [as_json(run, verdict) for run, verdict in findings.runs]
    print(json.dumps({"hangs": hangs, "runs": runs, "lines": lines}, indent=2) if in_json else "\n".join(lines))
    return int(hangs)
