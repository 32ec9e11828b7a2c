"""All that an image gets of a project's own files: checked copies of those that its plan names."""

from dataclasses import dataclass
from pathlib import Path

from rayflake.model.conda_files import unread_environments
from rayflake.model.project import Project
from rayflake.plan.code.copies import Copies
from rayflake.plan.code.findings import file_findings
from rayflake.plan.code.imports import import_findings
from rayflake.plan.code.own_files import OwnFiles, choose_own_files
from rayflake.plan.outline import Outline
from rayflake_core.audit.finding import Finding, is_silenced, printable, stop_for


@dataclass(frozen=True)
class Inputs:
    files: OwnFiles
    copies: Copies
    # The silenced ones too.
    findings: list[Finding]


def unread_findings(project: Project) -> list[Finding]:
    unread = unread_environments(project.folder, project.pyproject)
    return [Finding(f"unread:{name}", False, message) for name, message in unread.items()]


def read_inputs(project: Project, outline: Outline, folder: Path) -> Inputs:
    """`folder` is a new one, for the copies."""
    files = choose_own_files(project, outline)
    folder.mkdir()
    copies = Copies(project, outline, files, folder)
    found = [*copies.findings, *file_findings(project, files), *outline.findings]
    found += import_findings(project, outline, files, copies.imports)
    found += unread_findings(project)
    findings = [Finding(printable(each.id), each.fatal, printable(each.message)) for each in dict.fromkeys(found)]
    return Inputs(files, copies, findings)


def prepare_inputs(project: Project, outline: Outline, folder: Path) -> Inputs:
    """It stops at a fatal finding, before anything reaches the store."""
    inputs = read_inputs(project, outline, folder)
    stop_for(each for each in inputs.findings if not is_silenced(each, project.settings.ignore_findings))
    return inputs
