"""Whether an image holds all that a line of `uv run` or `uv sync` asks for."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from rayflake_core.errors import UserError
from rayflake_node.uv_run.advice import how_to_add, some
from rayflake_node.uv_run.choices import problems_with_choices
from rayflake_node.uv_run.holdings import Holdings, admits, requirement_of
from rayflake_node.uv_run.line import Line
from rayflake_node.uv_run.projects import Project, locked, name_at, project_around, text_of
from rayflake_node.uv_run.scripts import inline_metadata, script_of

_PYTHON_REQUEST = re.compile(r"(?:c?python|cp|pypy)?[@-]?([<>=!~].*|\d+(?:\.\d+){0,2})?(?:[-+].*)?", re.IGNORECASE)


class Verdict(NamedTuple):
    # Why the command can't run, with the fix.
    problem: str | None = None
    # What `--with` adds to the image's packages, for the user to read.
    download: str | None = None
    # Whether the problem is with a script's own dependencies.
    is_for_a_script: bool = False


def is_left_to_uv(line: Line) -> bool:
    """It is no matter of the image's packages, or the user has asked for an environment of uv's own."""
    if line.action == "run":
        is_for_the_image = bool(line.command) and not line.command[0].startswith(("http://", "https://"))
    else:
        is_for_the_image = line.action == "sync" and not line.has("--script", "--dry-run", "--check", "--active")
    is_elsewhere = line.variables.get("UV_PROJECT_ENVIRONMENT", "/usr").rstrip("/") != "/usr"
    installs = line.action == "sync" or not line.is_on("UV_NO_SYNC", unless_set=True)
    return not is_for_the_image or line.has("--help") or (is_elsewhere and installs)


def _python_problem(asker: str, request: str, holdings: Holdings) -> Iterator[str]:
    if (found := _PYTHON_REQUEST.fullmatch(request.strip())) and (wanted := found[1]):
        release = re.sub(r"^3(?=\d)", "3.", wanted)
        if release[0].isdigit():
            fits = f"{holdings.python()}.".startswith(f"{release}.")
        else:
            fits = admits(wanted, holdings.python())
        if not fits:
            yield (
                f"{asker} asks for Python {wanted}, and the image has {holdings.python()}. "
                "Set `python` under [tool.rayflake] or in a variant, and run `rayflake lock`."
            )


def _unmet_of(requirements: list[str], project: Project, holdings: Holdings) -> list[str]:
    """An installed package doesn't say which address it came from, and the project that it was locked for does."""

    def is_foreign(text: str) -> bool:
        address = (wanted := requirement_of(text)) and wanted.url
        return any(part not in str(project.table) for part in (address or "").removeprefix("git+").split("@"))

    foreign = list(filter(is_foreign, requirements))
    return foreign + holdings.unmet(text for text in requirements if text not in foreign)


def _problems_of_script(script: Path, stated: dict[str, Any], project: Project, holdings: Holdings) -> Iterator[str]:
    yield from _python_problem(script.name, str(stated.get("requires-python", "")), holdings)
    requirements = stated.get("dependencies", [])
    if not isinstance(requirements, list) or not all(isinstance(each, str) for each in requirements):
        raise UserError(f'{script}: `dependencies` is no list of requirements. Write it as ["six"].')
    if Path(f"{script}.lock").is_file():
        requirements = locked(holdings.uv, script.parent, [f"--script={script}"]) or requirements
    if unmet := _unmet_of(requirements, project, holdings):
        yield f"the image lacks {some(unmet)}, which {script.name} needs. {how_to_add(project, holdings, unmet)}"


def _added_by(line: Line, folder: Path) -> Iterator[str]:
    for text in line.listed("--with", "--with-editable"):
        path, bracket, extras = text.partition("[")
        name = name_at(folder / path) if path.startswith((".", "/")) or line.has("--with-editable") else ""
        # Another checkout, or a wheel, need not be the one that the image has.
        is_own = (
            name
            and (folder / path).resolve().is_relative_to(project_around(folder).folder)
            and (folder / path).is_dir()
        )
        yield name + bracket + extras if is_own else text
    for name in line.values("--with-requirements"):
        if not (folder / name).is_file():
            yield f"what is in {name}"
        elif (stated := inline_metadata(text := text_of(folder / name), folder / name)) is not None:
            yield from stated.get("dependencies", [])
        else:
            yield from filter(None, (re.sub(r"(^|\s)#.*", "", each).strip() for each in text.splitlines()))


def judge(line: Line, folder: Path, holdings: Holdings, standard_input: str | None = None) -> Verdict:
    """`folder` is where the command runs, after `--directory`. `standard_input` is the script of `uv run -`."""
    if not (start := (folder / line.value("--project")).resolve()).exists():
        return Verdict(f"--project names {start}, which does not exist.")
    project = project_around(start.parent if start.is_file() else start)
    # A path leads to the image's folder of programs, where the name says the version.
    problems = list(_python_problem("the command", line.value("--python").rpartition("/")[2], holdings))
    script = script_of(line, folder) or Path("the script")
    stated = inline_metadata(text_of(script) if script.is_absolute() else standard_input or "", script)
    if stated is not None:
        problems += _problems_of_script(script, stated, project, holdings)
    elif line.uses_a_project and holdings.project:
        problems += problems_with_choices(line, project, holdings)
    if problems:
        return Verdict("\n".join(problems), is_for_a_script=stated is not None)
    if unmet := _unmet_of(list(_added_by(line, folder)), project, holdings):
        advice = how_to_add(project, holdings, unmet)
        return Verdict(download=f"the image lacks {some(unmet)}, so uv downloads that on each node. {advice}")
    return Verdict()
