"""The audit of an image's libraries, of its packages' paths and of its Ray."""

from collections.abc import Mapping, Sequence
from typing import Any

from rayflake_core.audit.clashes import clash_findings
from rayflake_core.audit.finding import Finding, printable
from rayflake_core.audit.image_tree import ImageTree
from rayflake_core.audit.libraries import library_findings
from rayflake_core.audit.ray_jobs import ray_findings
from rayflake_core.audit.summary import Summary


def library_path_in(settings: Mapping[str, Any]) -> str:
    """Of an image's configuration."""
    return str(dict(entry.split("=", 1) for entry in settings["Env"]).get("LD_LIBRARY_PATH", ""))


def audit(summaries: Sequence[Summary], *, last_only: bool = False, library_path: str = "") -> list[Finding]:
    """`summaries` run from the bottom of the image to the top, and `library_path` is its LD_LIBRARY_PATH.

    With `last_only`, only the last layer's files are judged. Fatal findings come first.
    """
    first_judged = max(len(summaries) - 1, 0) if last_only else 0
    tree = ImageTree(summaries)
    findings = library_findings(summaries, tree, first_judged, library_path) + clash_findings(summaries, first_judged)
    findings += [] if last_only else ray_findings(summaries, tree)
    return [
        Finding(printable(finding.id), finding.fatal, printable(finding.message))
        for finding in sorted(findings, key=lambda finding: (not finding.fatal, finding.id))
    ]
