"""All that Nix gets of a project: its plan, and checked copies of the files that the plan names."""

from dataclasses import dataclass
from pathlib import Path

from rayflake.model.plan import Plan
from rayflake.model.project import Project
from rayflake.plan.code.copies import Copies
from rayflake.plan.code.own_files import OwnFiles, choose_own_files
from rayflake.plan.code.report import file_findings
from rayflake.plan.native_libraries import missing_library_findings
from rayflake_core.audit.finding import Finding, is_silenced, printable, stop_for


@dataclass(frozen=True)
class Inputs:
    files: OwnFiles
    copies: Copies
    # The silenced ones too.
    findings: list[Finding]


def prepare_inputs(project: Project, plan: Plan, folder: Path) -> Inputs:
    """Writes the copies to a new `folder`. It stops at a fatal finding, before anything reaches the store."""
    files = choose_own_files(project, plan)
    folder.mkdir()
    copies = Copies(project, plan, files, folder)
    found = [*copies.findings, *file_findings(files, plan.settings.include_patterns), *missing_library_findings(plan)]
    findings = [Finding(printable(each.id), each.fatal, printable(each.message)) for each in dict.fromkeys(found)]
    stop_for(each for each in findings if not is_silenced(each, plan.settings.ignore_findings))
    return Inputs(files, copies, findings)
