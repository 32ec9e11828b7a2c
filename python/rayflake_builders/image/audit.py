"""The audit as a step of the build: it records every finding, and fails for one that must stop the image."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rayflake_core.audit.finding import describe, is_silenced, stop_for
from rayflake_core.audit.findings import audit, library_path_in


def build(spec: dict[str, Any], out: Path) -> None:
    summaries = [json.loads(Path(layer, "summary.json").read_bytes()) for layer in spec["layers"]]
    settings = json.loads(Path(spec["config"], "config.json").read_bytes())
    findings = audit(summaries, last_only=spec["lastOnly"], library_path=library_path_in(settings))
    shown = [finding for finding in findings if not is_silenced(finding, spec["ignore"])]
    stop_for(shown)
    for finding in shown:
        print(f"warning: {describe(finding)}", file=sys.stderr)
    out.mkdir()
    (out / "findings.json").write_text(json.dumps([asdict(finding) for finding in findings]))
