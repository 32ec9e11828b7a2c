"""All that an image gets of a project's own files: checked copies of those that its plan names."""

from dataclasses import dataclass
from pathlib import Path

from rayflake.model.project import Project
from rayflake.plan.code.copies import Copies
from rayflake.plan.code.imports import import_findings
from rayflake.plan.code.own_files import OwnFiles, choose_own_files
from rayflake.plan.code.report import file_findings
from rayflake.plan.outline import Outline
from rayflake_core.audit.finding import Finding, is_silenced, printable, stop_for


@dataclass(frozen=True)
class Inputs:
    files: OwnFiles
    copies: Copies
    # The silenced ones too.
    findings: list[Finding]


def prepare_inputs(project: Project, outline: Outline, folder: Path) -> Inputs:
    """`folder` is a new one, for the copies. It stops at a fatal finding, before anything reaches the store."""
    files, settings = choose_own_files(project, outline), project.settings
    folder.mkdir()
    copies = Copies(project, outline, files, folder)
    found = [*copies.findings, *file_findings(files, settings.include_patterns), *outline.findings]
    found += import_findings(project, outline, files, copies.code)
    findings = [Finding(printable(each.id), each.fatal, printable(each.message)) for each in dict.fromkeys(found)]
    stop_for(each for each in findings if not is_silenced(each, settings.ignore_findings))
    return Inputs(files, copies, findings)
