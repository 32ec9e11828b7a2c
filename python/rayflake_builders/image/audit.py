"""Judges the audit of an image, and fails for a finding that must stop it."""

import json
import sys
from pathlib import Path

from msgspec import Struct

from rayflake_core.audit.finding import Finding, describe, is_silenced, stop_for
from rayflake_core.audit.findings import audit, library_path_in


class Spec(Struct):
    top: Path
    # The layers up to the code's, where that needs an audit of its own. The top layer has that of the others.
    code: list[Path]
    ignore: list[str]


def build(spec: Spec, out: Path) -> None:
    findings = [Finding(**each) for each in json.loads((spec.top / "findings.json").read_bytes())]
    if summaries := [json.loads((layer / "summary.json").read_bytes()) for layer in spec.code]:
        settings = json.loads((spec.top / "config.json").read_bytes())
        findings += audit(summaries, last_only=True, library_path=library_path_in(settings))
    shown = [finding for finding in findings if not is_silenced(finding, spec.ignore)]
    stop_for(shown)
    for finding in shown:
        print(f"warning: {describe(finding)}", file=sys.stderr)
    out.touch()
