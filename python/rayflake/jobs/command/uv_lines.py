"""Makes the image's own check of each `uv run` in a job's command, before there is an image or a machine."""

import os
import posixpath
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from pathlib import Path

from uv import find_uv_bin

from rayflake.jobs.command.shell_commands import Command, commands_of
from rayflake.jobs.command.shell_words import UNKNOWN
from rayflake.jobs.console import say
from rayflake.model.plan import Plan
from rayflake.model.project import Project
from rayflake.model.target import Target
from rayflake.plan.outline import Outline
from rayflake_core.errors import UserError
from rayflake_core.names import normalize_name
from rayflake_node.uv_run.holdings import Environment, Holdings, Installed
from rayflake_node.uv_run.line import Line, parse
from rayflake_node.uv_run.verdict import is_left_to_uv, judge

_WORKSPACE = "/workspace"
_LONGEST_SCRIPT = 2**20


def _python_of(plan: Plan) -> str:
    return next(each.version for each in plan.native if each.name == "python")


def holdings_of(project: Project, outline: Outline) -> Holdings:
    @cache
    def plan() -> Plan:
        # Slow even to load, and most lines ask for just what the settings name.
        from rayflake.plan.planner import make_plan

        return make_plan(project)

    @cache
    def environment() -> Environment:
        native = {
            normalize_name(each.name): Installed(each.version) for each in plan().native if "python" in each.depends
        }
        locked = {each.name: Installed(each.version or "") for each in plan().packages + plan().tools}
        own = {each.name: Installed(each.version or "") for each in plan().own}
        return Environment(native | locked | own, Target(_python_of(plan()), outline.target.glibc).markers)

    choices = project.settings.extras, project.settings.groups
    return Holdings(
        project.description.name, outline.lock, *choices, lambda: _python_of(plan()), find_uv_bin(), environment
    )


def _in_code(folder: str, name: str = ".") -> str | None:
    """From the top of the code. None for a place that only the cluster has, or that only a run would show."""
    path = posixpath.join(folder, name)
    relative = posixpath.relpath(path, _WORKSPACE) if UNKNOWN not in path else ".."
    return None if relative.split("/")[0] == ".." else relative


def _on_this_machine(line: Line, folder: str, top: Path) -> Line | None:
    """Without what only a run would show. None if that includes which project it is about."""
    project = _in_code(folder, line.value("--project"))
    if project is None or not (top / project).exists() or UNKNOWN in "".join(line.values("--package")):
        return None
    known = [each for each in line.options if UNKNOWN not in str(each) and each.name != "--project"]
    script = _in_code(folder, "".join(line.command[:1]))
    variables = {name: value for name, value in line.variables.items() if UNKNOWN not in value}
    command = (str(top / script) if script else "python",)
    return Line(line.action, tuple(known), command, variables | {"UV_PROJECT": str(top / project)})


def _faults_of(
    command: Command, project: Project, holdings: Holdings, files: Collection[str]
) -> Iterator[tuple[str, bool]]:
    """Each with whether it stops the command."""
    line = parse(command.words[1:], command.variables)
    folder = posixpath.join(command.folder, line.value("--directory"))
    # As in the image, a Python in another folder is its owner's affair.
    if posixpath.dirname(line.value("--python")) not in ("", "/usr/bin", "/bin"):
        return
    # The command's folder is missing here if the job makes it.
    if is_left_to_uv(line) or (here := _in_code(folder)) is None or not (project.folder / here).is_dir():
        return
    if local := _on_this_machine(line, folder, project.folder):
        verdict = judge(local, project.folder / here, holdings)
        # A step may install anything, which only the image would show.
        yield from (
            [(verdict.problem, not (project.settings.step and verdict.is_for_a_script))] if verdict.problem else []
        )
        yield from [(verdict.download, False)] if verdict.download else []
    for name in (name for each in line.env_files if (name := _in_code(folder, each)) and name not in files):
        problem = (
            f"--env-file names {name}, which the image doesn't hold. Give the job its variables with --env or "
            "--env-from-secret, and take --env-file out or set --env UV_NO_ENV_FILE=1."
        )
        # One that is not here either may be written by the job.
        yield problem, os.path.exists(project.folder / name)  # noqa: PTH110


def check_uv_lines(
    command: str, variables: Mapping[str, str], project: Project, outline: Outline, files: Collection[str]
) -> None:
    """`files` are those of the image's code. A line that may not run gets a warning."""

    def read(path: str) -> bytes | None:
        if (name := _in_code(path)) is None or name not in files or not (project.folder / name).is_file():
            return None
        with (project.folder / name).open("rb") as file:
            return file.read(_LONGEST_SCRIPT)

    holdings, problems, warnings = holdings_of(project, outline), list[str](), list[str]()
    for each in commands_of(command, _WORKSPACE, {**project.settings.environment, **variables}, read):
        for fault, stops in _faults_of(each, project, holdings, files) if each.words[0] == "uv" else ():
            (problems if stops and each.is_certain else warnings).append(
                f"uv in {each.place or 'the command'}: {fault}"
            )
    for warning in dict.fromkeys(warnings):
        say(f"warning: {warning}")
    if problems:
        raise UserError("\n".join(["the job would stop on the cluster.", *dict.fromkeys(problems)]))
